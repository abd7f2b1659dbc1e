from memvouch.ledger.part import Part


class Subscription:
    pass


class EventHub(Part):
    def __init__(self, ledger, settings):
        pass
