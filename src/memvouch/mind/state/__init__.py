"""An agent's state: working memory, episodic, emotional and behavioural records, handoffs, and their retention."""
