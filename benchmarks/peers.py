"""memvouch and its peers behind the same three calls. Each is on disk, with its defaults and with telemetry off."""

import os
import uuid

import memvouch

os.environ.update(ANONYMIZED_TELEMETRY="False", MEM0_TELEMETRY="False", ORT_DISABLE_TELEMETRY="1")

USER = "robin"
TOP = 10


class Memvouch:
    def __init__(self, folder, corpus):
        self.store = memvouch.open(folder, embedder=corpus.embedder)
        self._actor = self.store.actor(USER)

    def add(self, text):
        assert not self._actor.remember(**text.arguments).degraded

    def add_many(self, texts):
        assert not any(saved.degraded for saved in self._actor.remember_many([text.arguments for text in texts]))

    def search(self, query):
        hits = self._actor.recall(query, limit=TOP)
        assert not hits.degraded
        return hits


class Chroma:
    def __init__(self, folder, corpus):
        import chromadb

        client = chromadb.PersistentClient(str(folder), chromadb.Settings(anonymized_telemetry=False))
        self._collection = client.create_collection("memories", embedding_function=None)
        self._queries = corpus.queries

    def add(self, text):
        self.add_many([text])

    def add_many(self, texts):
        self._collection.add(
            ids=[uuid.uuid4().hex for _ in texts],
            documents=[text.arguments["text"] for text in texts],
            embeddings=[text.encoding.vector for text in texts],
            metadatas=[{"user": USER} for _ in texts],
        )

    def search(self, query, where=None):
        return self._collection.query([self._queries[query].vector], n_results=TOP, where=where)["ids"][0]

    def search_as_user(self, query):
        return self.search(query, {"user": USER})


class _Vectors:
    """The precomputed vectors, as mem0 and LangGraph ask for them."""

    def __init__(self, corpus):
        self.known = {query: encoding.vector.tolist() for query, encoding in corpus.queries.items()}

    def learn(self, texts):
        self.known |= {text.arguments["text"]: text.encoding.vector.tolist() for text in texts}

    def embed(self, text, memory_action=None):
        return self.known[text]

    def __call__(self, texts):
        return [self.known[text] for text in texts]


class Mem0:
    """Plain mem0: no LLM, and none of its optional language models."""

    def __init__(self, folder, corpus):
        os.environ["MEM0_DIR"] = str(folder)
        from mem0 import Memory

        never_called = {"provider": "openai", "config": {"api_key": "none", "openai_base_url": "http://127.0.0.1:9"}}
        qdrant = {"path": str(folder / "qdrant"), "on_disk": True, "embedding_model_dims": corpus.embedder.dim}
        self._memory = Memory.from_config(
            {
                "llm": never_called,
                "embedder": never_called,
                "vector_store": {"provider": "qdrant", "config": qdrant},
                "history_db_path": str(folder / "history.db"),
            }
        )
        self._memory.embedding_model = self._vectors = _Vectors(corpus)

    def add(self, text):
        self._vectors.learn([text])
        self._memory.add(text.arguments["text"], user_id=USER, infer=False)

    def add_many(self, texts):
        for text in texts:
            self.add(text)

    def search(self, query):
        return self._memory.search(query, top_k=TOP, filters={"user_id": USER}, threshold=0)["results"]


class LangGraph:
    def __init__(self, folder, corpus):
        import pysqlite3 as sqlite3  # Some builds of Python cannot load the extension that the store needs.
        from langgraph.store.sqlite import SqliteStore

        folder.mkdir()
        self._vectors = _Vectors(corpus)
        connection = sqlite3.connect(folder / "store.db", isolation_level=None, check_same_thread=False)
        self._store = SqliteStore(
            connection, index={"dims": corpus.embedder.dim, "embed": self._vectors, "text_fields": ["text"]}
        )
        self._store.setup()

    def add(self, text):
        self.add_many([text])

    def add_many(self, texts):
        from langgraph.store.base import PutOp

        self._vectors.learn(texts)
        self._store.batch([PutOp((USER,), uuid.uuid4().hex, {"text": text.arguments["text"]}) for text in texts])
        for text in texts:
            self._vectors.known.pop(text.arguments["text"], None)

    def search(self, query):
        return self._store.search((USER,), query=query, limit=TOP)
