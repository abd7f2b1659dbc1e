STAGES = (
    {"stage": 1, "user": "ana", "text": "Any news on the reunion?", "physio_state": {"heart_rate": 70}},
    {"stage": 2, "interpersonal_atmosphere": "playful", "active_intent": "plan the reunion"},
    {"stage": 3, "response": "The hall is booked.", "physio_state": {"heart_rate": 64}},
)


def take_turn(agent, user, text, response="Noted.", *, max_tokens=2000, **options):
    """Returns the turn and the context that it saw."""
    conclusions = {name: options.pop(name) for name in ("atmosphere", "intent") if name in options}
    with agent.turn(user=user, text=text, **options) as turn:
        context = turn.context(max_tokens=max_tokens)
        turn.reply(response, **conclusions)
    return turn, context


def dialogue(agent, user):
    return [(turn.text, turn.response) for turn in reversed(agent.get_recent_history(user, None))]


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text("utf-8") for path in folder.rglob("*.json*")}
