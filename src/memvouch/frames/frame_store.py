from memvouch.ledger.part import Part


class FrameStore(Part):
    def __init__(self, ledger, config):
        pass
