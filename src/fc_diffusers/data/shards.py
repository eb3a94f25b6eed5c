"""Rows to Parquet that `datasets` reads as images, without importing `datasets`."""

import json
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

_IMAGE = pa.struct({"bytes": pa.binary(), "path": pa.string()})
# Small groups let readers stream a shard.
_ROWS_PER_GROUP = 100


def encode_png(pixels: np.ndarray) -> bytes:
    """Grey or RGB uint8, losslessly."""
    return cv2.imencode(".png", pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def encode_shard(rows: Sequence[dict[str, Any]]) -> bytes:
    """Values are text, whole numbers, or bytes, which are image files."""
    columns, features = {}, {}
    for name, first in rows[0].items():
        if isinstance(first, bytes):
            columns[name] = pa.array([{"bytes": row[name], "path": None} for row in rows], _IMAGE)
            features[name] = {"_type": "Image"}
        else:
            columns[name] = pa.array([row[name] for row in rows])
            features[name] = {"_type": "Value", "dtype": str(columns[name].type)}
    table = pa.table(columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})
    plain = [name for name in columns if features[name]["_type"] == "Value"]
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, row_group_size=_ROWS_PER_GROUP, use_dictionary=plain, write_statistics=plain)
    return sink.getvalue().to_pybytes()
