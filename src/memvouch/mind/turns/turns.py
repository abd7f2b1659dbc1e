from memvouch.ledger.part import Part

TURN_KINDS = ()


class Turns(Part):
    def __init__(self, services, agents):
        pass
