"""What `gradtwin train` does, as a pandas and scikit-learn script: the peer for its time and accuracy.

python -m compare.bench.peers.table_script FILE TARGET [--model mlp|mlp-early|boosting|none] [--sep ';'] [--no-header]
"""

import argparse
import json
import sys
import time
import warnings
from typing import Any


def pipeline(X: Any, model: str, seed: int) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    numbers = list(X.select_dtypes("number"))
    words = [name for name in X if name not in numbers]
    if model == "boosting":
        from sklearn.ensemble import HistGradientBoostingClassifier

        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, max_categories=250)
        columns = make_column_transformer((codes, words), ("passthrough", numbers))
        return make_pipeline(
            columns, HistGradientBoostingClassifier(categorical_features=range(len(words)) or None, random_state=seed)
        )
    from sklearn.neural_network import MLPClassifier

    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore", max_categories=100), words),
    )
    return make_pipeline(columns, MLPClassifier(early_stopping=model == "mlp-early", random_state=seed))


def main() -> None:
    start = time.perf_counter()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("target", help="a name, or with --no-header a position from 0")
    parser.add_argument("--model", default="mlp", help="none only reads and encodes")
    parser.add_argument("--sep", default=",")
    parser.add_argument("--no-header", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out")
    args = parser.parse_args()

    import joblib
    import pandas as pd
    from sklearn.metrics import log_loss
    from sklearn.model_selection import train_test_split

    header = None if args.no_header else 0
    X = pd.read_csv(args.file, sep=args.sep, header=header, skipinitialspace=True, na_values="?").rename(columns=str)
    y = X.pop(args.target)
    model, result = pipeline(X, args.model, args.seed), {}
    if args.model == "none":
        result["features"] = model[0].fit_transform(X).shape[1]
    else:
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=args.seed)
        with warnings.catch_warnings(action="ignore"):
            chances = model.fit(X, y).predict_proba(X_test)
        result["test_accuracy"] = float((model.classes_[chances.argmax(axis=1)] == y_test).mean())
        result["test_log_loss"] = log_loss(y_test, chances, labels=model.classes_)
    if args.out:
        joblib.dump(model, args.out)
    json.dump(result | {"seconds": time.perf_counter() - start}, sys.stdout)


if __name__ == "__main__":
    main()
