from memvouch.ledger.part import Part


class TokenStore(Part):
    def __init__(self, ledger):
        pass
