from memvouch.ledger.part import Part

STATE_KINDS = ()


class AgentStates(Part):
    def __init__(self, services):
        pass
