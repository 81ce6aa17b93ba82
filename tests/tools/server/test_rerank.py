"""/v1/rerank."""

from tests.retrieval.conftest import reranker, reranker_source  # noqa: F401
from tests.retrieval.test_rerank import QUERY, TEXTS


def test_the_best_come_first(serve, reranker):  # noqa: F811
    client = serve(reranker).client
    documents = [TEXTS[3]] * 40 + [{"text": "Berlin has 3.5 million people."}, TEXTS[0]]
    body = {"query": QUERY, "documents": documents, "top_n": 2}
    results = client.post("/rerank", cast_to=object, body=body)["results"]
    assert [result["index"] for result in results] == [40, 41] and results[0]["document"] == documents[40]
    assert 1 > results[0]["relevance_score"] > 0.9 > results[1]["relevance_score"] > 0
    assert client.post("/rerank", cast_to=object, body=body | {"documents": []})["results"] == []


def test_a_long_query_is_cut_with_one_warning(serve, reranker):  # noqa: F811
    server = serve(reranker)
    long, longer = (
        server.json("POST", "/v1/rerank", {"query": "Où ? " * count + QUERY, "documents": ["Berlin"] * 33})
        for count in (1000, 500_000)
    )
    assert long["results"] == longer["results"]
    [warning] = longer["nopal"]["warnings"]
    assert "only its start and end" in warning
