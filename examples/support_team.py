"""A support team: the front desk hands a customer over to billing, who need not ask anything twice.

The model is scripted, so this runs offline: `python examples/support_team.py`.
"""

import re
from tempfile import TemporaryDirectory

import memvouch

CUSTOMER, OTHER_CUSTOMER = "customer-17", "customer-42"


def scripted_model(prompt: str) -> str:
    """Stands in for an LLM. Like one, it knows only what is in its prompt."""
    order = re.search(r"order (\d+)", prompt)
    if order is None:
        return "Which order is this about?"
    if "refund approved" in prompt:
        return f"I have refunded order {order[1]}."
    return f"I am sorry about order {order[1]}. Billing will take it from here."


def answer(agent: memvouch.Agent, customer: str, text: str) -> None:
    with agent.turn(user=customer, text=text) as turn:
        reply = turn.reply(scripted_model(f"{turn.context(max_tokens=800).text}\n{text}"))
    print(f"{customer}: {text}\n{agent.id.removeprefix('agent:')} > {customer}: {reply}")


def at_the_front_desk(store: memvouch.Store) -> None:
    desk = store.agent("desk")
    answer(desk, CUSTOMER, "I was charged twice for order 1042.")
    preference = store.actor(CUSTOMER).remember("Prefers refunds to vouchers")
    desk.working(CUSTOMER).put("case", "order 1042, refund approved", pinned=True)
    desk.handoff(
        "billing",
        user=CUSTOMER,
        reason="Charged twice",
        goal="Return the second charge",
        open_items=["Tell the customer when it is done"],
        memories=[preference],
    )


def in_billing(store: memvouch.Store) -> None:
    billing = store.agent("billing")
    [waiting] = billing.inbox()
    handoff = billing.accept(waiting.handoff_id)
    print(f"Billing accepts: {handoff.goal}. It knows: {handoff.memories[0].text}.")
    try:
        billing.accept(waiting.handoff_id)
    except memvouch.Conflict as conflict:
        print(f"A second worker is turned away: {conflict.code}")

    answer(billing, CUSTOMER, "Any news?")
    answer(billing, OTHER_CUSTOMER, "Any news?")  # Nothing of the first customer's case reaches this turn.

    store.forget_actor(CUSTOMER)
    print(f"Handoffs left after forgetting {CUSTOMER}: {len(billing.handoffs())}")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for shift in (at_the_front_desk, in_billing):  # Each could be a process of its own.
            with memvouch.open(folder, embedder="none") as store:
                shift(store)
