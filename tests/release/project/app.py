def answer(question, topic):
    if topic == "stock":
        return {"answer": {"in_stock": True}, "context": ["The shelves are full."]}
    return {"answer": f"See our page on {topic}.", "context": [f"All about {topic}."]}


def hedge(question, topic):
    if topic == "stock":
        raise LookupError("the stock list is missing")
    return "I am not sure." if topic == "shop" else f"See our page on {topic}."
