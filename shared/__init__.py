"""What every role needs. Imports no role."""

import os

# gRPC's core reads these once, when it starts. Its own log is not JSON, and nothing here forks after that.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
