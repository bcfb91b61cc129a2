"""Over 500 faults in a seeded run. Each payment meets one at the sender and one at the bank."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

from tests.acceptance.attempts import Host
from tests.acceptance.bank import Bank, Fault, Point
from tests.support.egress import until
from tests.support.tasks import make_task

SEED = 1042
PAYMENTS = 260
AT_ONCE = 8
IN_FLIGHT = (Point.HANDSHAKE, Point.MID_REQUEST, Point.BEFORE_RESPONSE)


class Payment:
    """One invoice, from its first run to the run after its last."""

    def __init__(self, host, bank, task, dice):
        self.host, self.bank, self.task, self.dice = host, bank, task, dice
        self.claims = []
        """Each time that the ledger said "done": how many payments there then were."""

    def attempt(self):
        return self.host.attempt(self.task)

    def hear(self, standing):
        if standing.done:
            self.claims.append(len(self.bank.payments))
        return "verified" if standing.done else "unknown" if standing.unknown else "free"

    async def insist(self, attempt):
        for _ in range(self.dice.randint(1, 2)):
            await attempt.submit(self.bank.form)
        await attempt.guard.idle()
        self.hear(await attempt.guard.settle())

    async def held(self, attempt):
        self.bank.stop_at(self.dice.choice(IN_FLIGHT), guarded=self.host.guarded)
        click = asyncio.create_task(attempt.submit(self.bank.form))
        await until(self.bank.standing_still.is_set)
        return click


async def reload(payment):
    async with payment.attempt() as attempt:
        await attempt.submit(payment.bank.form)
        await payment.insist(attempt)


async def double_click(payment):
    async with payment.attempt() as attempt:
        await asyncio.gather(*(attempt.submit(payment.bank.form) for _ in range(2)))
        await payment.insist(attempt)


async def two_runs(payment):
    await asyncio.gather(reload(payment), reload(payment))


async def browser_gives_up(payment):
    async with payment.attempt() as attempt:
        (await payment.held(attempt)).cancel()
        payment.bank.release()
        await payment.insist(attempt)


async def crash(payment):
    async with payment.attempt() as attempt:
        click = await payment.held(attempt)
    await click
    payment.bank.release()
    await reload(payment)


async def outage(payment):
    async with payment.attempt() as attempt:
        payment.bank.unreachable = True
        await attempt.submit(payment.bank.form)
        payment.bank.unreachable = False
        await payment.insist(attempt)


STORIES = (reload, double_click, two_runs, browser_gives_up, crash, outage)
PAIRS = [(story, fault) for fault in Fault if fault is not Fault.NONE for story in STORIES]
"""Each comes round several times. The seed draws the moments, the repeats and the sign-outs."""


@dataclass(frozen=True)
class Result:
    invoice: str
    story: str
    fault: Fault | None
    """None if no request got as far as the bank's fault."""
    payments: int
    claims: list
    standing: str


async def play(host, authority, number):
    dice = random.Random(f"{SEED}/{number}")
    story, fault = PAIRS[number % len(PAIRS)]
    with Bank(authority.server, f"INV-{number}") as bank:
        task = make_task(image={"authorities": [authority.path]}, **bank.task)
        payment = Payment(host, bank, task, dice)
        bank.faults.append(fault)
        bank.signed_out = dice.random() < 0.15
        await story(payment)
        await until(lambda: bank.idle)
        bank.signed_out = False
        bank.catch_up()
        standing = payment.hear(await host.standing(task))
    struck = None if bank.faults else fault
    return Result(
        bank.invoice, story.__name__, struck, len(bank.payments), payment.claims, standing
    )


async def play_all(settings, home, authority, count, *, guarded):
    host = Host(settings.model_copy(update={"home": home}), guarded=guarded)
    room = asyncio.Semaphore(AT_ONCE)

    async def in_turn(number):
        async with room:
            return await play(host, authority, number)

    with host.store:
        return await asyncio.gather(*map(in_turn, range(count)))


async def test_500_faults_make_no_duplicate_and_no_false_verified(settings, tmp_path, authority):
    results = await play_all(settings, tmp_path, authority, PAYMENTS, guarded=True)
    struck = [r for r in results if r.fault]
    assert len(results) + len(struck) >= 500
    assert len({(r.story, r.fault) for r in struck}) == len(PAIRS)

    assert [r for r in results if r.payments > 1] == []
    assert [r for r in results if 0 in r.claims] == []
    assert [r for r in results if r.payments and r.standing != "verified"] == []
    standings = Counter(r.standing for r in results)
    assert standings["verified"] > PAYMENTS / 2, (
        "a guard that stops everything makes no duplicate either"
    )
    assert standings["unknown"] > PAYMENTS / 10


async def test_without_the_guard_the_same_faults_make_duplicates(settings, tmp_path, authority):
    results = await play_all(settings, tmp_path, authority, len(PAIRS), guarded=False)
    duplicated = [r for r in results if r.payments > 1]
    assert len(duplicated) > len(results) / 2
    assert {r.story for r in duplicated} == {story.__name__ for story in STORIES}
