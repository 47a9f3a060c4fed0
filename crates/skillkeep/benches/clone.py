"""An independent clone, for checking the exposure meter: scikit-learn's tree, with its own features and kappa.

Reads {"known": [cases, results], "unseen": [cases, results]}, and prints the mean kappa over a result's fields.
"""

import json
import sys
from typing import Any

import numpy  # type: ignore[import-not-found]
from sklearn import feature_extraction, metrics, tree  # type: ignore[import-not-found]

# A tree breaks ties at random, which moves its score when it has few cases.
FITS = 10


def column(results: list[Any], field: str) -> list[Any]:
    return [result.get(field) if field else result for result in results]


def main() -> None:
    data = json.load(sys.stdin)
    (known_cases, known_results), (cases, results) = data["known"], data["unseen"]
    encoder = feature_extraction.DictVectorizer(sparse=False)
    known, unseen = encoder.fit_transform(known_cases), encoder.transform(cases)
    scores = []
    for field in results[0] if isinstance(results[0], dict) else [""]:
        taught, truth = column(known_results, field), column(results, field)
        if len(set(truth)) > 10 and not isinstance(truth[0], str):
            tenths = numpy.percentile(truth, range(10, 100, 10))
            taught, truth = numpy.searchsorted(tenths, taught), numpy.searchsorted(tenths, truth)
        for seed in range(FITS):
            guessed = tree.DecisionTreeClassifier(random_state=seed).fit(known, taught).predict(unseen)
            scores.append(max(0.0, metrics.cohen_kappa_score(guessed, truth)))
    print(numpy.mean(scores))


if __name__ == "__main__":
    main()
