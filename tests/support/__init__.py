"""Real servers, a clock and other tools that tests share."""
