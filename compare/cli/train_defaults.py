def default_settings(choice, encoder, X, y):
    return {"scale": False, "dtype": "float32"} if choice.model == "mlp" else {}


def expected_gain(*a):
    return 0
