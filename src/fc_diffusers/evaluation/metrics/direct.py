"""A metric that does not copy its inputs into Python lists and Arrow files unless batches were added to it."""

from typing import Any

import datasets
import evaluate


class DirectMetric(evaluate.Metric):
    features_of_inputs: tuple[Any, Any]

    def _info(self) -> evaluate.MetricInfo:
        predictions, references = self.features_of_inputs
        features = datasets.Features(predictions=predictions, references=references)
        return evaluate.MetricInfo(description=self.__doc__ or "", citation="", features=features)

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Any:
        """The measure of these inputs, and of any added before."""
        if predictions is None or self.writer is not None or self.num_process > 1:
            return super().compute(predictions=predictions, references=references, **options)
        return self._compute(predictions, references, **options)
