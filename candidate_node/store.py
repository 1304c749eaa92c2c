"""The layout of a candidate's state. Its node and its steward's commands open the same file."""

from shared.store import Store


class CandidateStore(Store):
    APPLICATION_ID = 0x4D57_4341
    MIGRATIONS = (
        (
            "CREATE TABLE studies (fingerprint TEXT PRIMARY KEY, study TEXT NOT NULL)",
            """CREATE TABLE requests (
                fingerprint TEXT, host TEXT, asked_by TEXT NOT NULL, asked_at TEXT NOT NULL,
                PRIMARY KEY (fingerprint, host))""",
            """CREATE TABLE approvals (
                fingerprint TEXT, host TEXT, rounds_left INTEGER NOT NULL CHECK (rounds_left >= 0),
                PRIMARY KEY (fingerprint, host))""",
            "CREATE TABLE charges (session TEXT PRIMARY KEY, round TEXT NOT NULL, epsilon REAL NOT NULL)",
            """CREATE TABLE summaries (
                id INTEGER PRIMARY KEY AUTOINCREMENT, view TEXT NOT NULL, rows INTEGER NOT NULL,
                summary BLOB NOT NULL, sketch BLOB NOT NULL)""",
            "CREATE TABLE readings (view TEXT PRIMARY KEY, source TEXT)",
            "CREATE TABLE rewards (round TEXT PRIMARY KEY, estimate TEXT NOT NULL)",
            "CREATE TABLE audit (number INTEGER PRIMARY KEY, entry TEXT NOT NULL, hash TEXT NOT NULL)",
        ),
    )
