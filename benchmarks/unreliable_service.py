"""A loopback service that is slow, or drops and refuses requests. Usage: PORT SECONDS SHARE_OF_EACH_FAULT REPLY"""

import asyncio
import random
import re
import sys
from contextlib import suppress


async def main(port: int, seconds: float, fault_share: float, reply: bytes) -> None:
    chance = random.Random(0)

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                head = await reader.readuntil(b"\r\n\r\n")
                await reader.readexactly(int(re.findall(rb"(?i)content-length: (\d+)", head)[0]))
                await asyncio.sleep(seconds)
                if (draw := chance.random()) < fault_share:
                    break
                status, body = (b"429 Too Many Requests", b"{}") if draw < 2 * fault_share else (b"200 OK", reply)
                writer.write(b"HTTP/1.1 %s\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body))
        writer.close()

    await (await asyncio.start_server(serve, "127.0.0.1", port, backlog=1024)).serve_forever()


asyncio.run(main(int(sys.argv[1]), float(sys.argv[2]), float(sys.argv[3]), sys.argv[4].encode()))
