MOST_CHARACTERS = 20


def is_brief(output):
    return len(str(output)) <= MOST_CHARACTERS, f"{len(str(output))} characters"
