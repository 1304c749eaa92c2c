"""A relay on loopback that holds every byte for a fixed time in each direction, as a long link would."""

import asyncio
import threading
import time


async def _carry(reader, writer, delay):
    queue = asyncio.Queue()

    async def release():
        while (parcel := await queue.get())[1]:
            await asyncio.sleep(parcel[0] - time.monotonic())
            writer.write(parcel[1])

    releasing = asyncio.create_task(release())
    try:
        while data := await reader.read(1 << 20):
            queue.put_nowait((time.monotonic() + delay, data))
    finally:
        queue.put_nowait((0, b""))
        await releasing
        writer.close()


def delayed(address, round_trip):
    """The address of a new relay to `address`. It lasts as long as this process."""
    loop, (name, port) = asyncio.new_event_loop(), address.split(":")

    async def connect(reader, writer):
        try:
            far_reader, far_writer = await asyncio.open_connection(name, int(port))
        except OSError:
            return writer.close()
        ways = _carry(reader, far_writer, round_trip / 2), _carry(far_reader, writer, round_trip / 2)
        return await asyncio.gather(*ways, return_exceptions=True)

    server = loop.run_until_complete(asyncio.start_server(connect, "127.0.0.1", 0))
    threading.Thread(target=loop.run_until_complete, args=[server.serve_forever()], daemon=True).start()
    return f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
