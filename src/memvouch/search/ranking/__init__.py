"""Decides which memories answer a query, in what order, and why. It reads indexes and nothing else.

`ranker` (open it first) takes a query through these steps:

1. `subject` finds what it asks about, and `query` reads its words: terms, identifiers, dates, and the sort of
   answer that it wants.
2. `scope` finds its terms in each space's index, and gathers statistics over those spaces.
3. `screening` picks a few hundred candidates by cheap evidence, and `pool` gathers what is known of them.
4. `signals` and `late_interaction` give each candidate features. Their sum under `weights` is its *relevance*.
5. `ordering` applies the rules that hold whatever the weights are.
6. `scoring` turns relevance into a *score* from 0 to 1, which compares across queries.
7. `changes` puts what is true now before what it replaced.

A new ranking signal is one function in `signals`, whose docstring has an example. Then run
`python -m benchmarks.fit_weights`.
"""
