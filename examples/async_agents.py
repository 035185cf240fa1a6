"""Ask several agents at once from async code. Each answer is stored as it arrives."""

import asyncio
from functools import partial

from vines import Ledger


async def research(subject: str) -> str:
    await asyncio.sleep(0.1)  # a model call goes here
    return f"notes on {subject}"


async def main() -> None:
    with Ledger.open() as ledger:
        async with ledger.run("Compare object stores", key="example-stores") as run:
            steps = (run.step(name, partial(research, name), retries=2) for name in ("ceph", "garage"))
            print(await asyncio.gather(*steps))


asyncio.run(main())
