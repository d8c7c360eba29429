"""What a person does and reads on the screening page."""


def slot(page, task):
    return page.locator(f".st-key-{task}")


def upload(page, task, path):
    slot(page, task).locator("input[type=file]").set_input_files(path)


def outcome(page, title):
    return page.locator(".vf-outcome", has_text=title)


def odds(probability):
    return f"Probability of pathology {probability:.2f};"
