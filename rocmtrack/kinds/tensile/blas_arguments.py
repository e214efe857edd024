"""A GEMM from the arguments that rocBLAS and hipBLASLt print, in commands, profiles and benchmark rows alike."""

import re
from collections.abc import Mapping

from rocmtrack.kinds.tensile.gemm import GemmType, Size, blas_type
from rocmtrack.kinds.tensile.logic import is_size

_GEMM_FUNCTION = re.compile(r"(?:rocblas_([sdczh])?)?gemm(?:_strided)?(?:_batched)?(_ex3?)?(?:_64)?|matmul")
_OPTION = re.compile(r"""\s--?([A-Za-z]\w*)(?:=|[ \t]+(?!-))["']?([^\s"';]+)""")
_SYNONYMS = {
    "f": "function",
    "rocblas_function": "function",
    "r": "precision",
    "batch": "batch_count",
    "transposea": "transa",
    "transposeb": "transb",
    "sizem": "m",
    "sizen": "n",
    "sizek": "k",
}


def options_of(command: str) -> dict[str, str]:
    return dict(_OPTION.findall(command))


def gemm_of(arguments: Mapping[str, str], is_rocblas: bool) -> tuple[GemmType, Size] | None:
    """None for another function. Arguments that are missing or damaged raise ValueError."""
    given = {_SYNONYMS.get(name.lower(), name.lower()): value for name, value in arguments.items()}
    given = {name: value.removesuffix(".0") for name, value in given.items()}  # as pandas saves whole numbers
    if not (function := _GEMM_FUNCTION.fullmatch(given.get("function", "gemm").lower())):
        return None
    precision = function[1] or given.get("precision") or ("f32" if is_rocblas else "f16")
    a = blas_type(given.get("a_type", precision))
    b = blas_type(given.get("b_type") or given.get("a_type", precision))
    output = blas_type(given.get("d_type") or given.get("c_type") or a)
    # Without _ex, rocBLAS computes in the one type that it is given.
    compute = blas_type(given.get("compute_type") or (a if is_rocblas and not function[2] else ""))
    transposes = given.get("transa", "N") + given.get("transb", "N")
    numbers = [int(given.get(name, default)) for name, default in (("m", ""), ("n", ""), ("batch_count", 1), ("k", ""))]
    numbers += [int(given.get(name, 0)) for name in ("ldd" if "ldd" in given else "ldc", "ldc", "lda", "ldb")]
    if not (
        is_size(numbers) and re.fullmatch(r"(?i)[NTC]{2} \w+ \w+ \w+ \w*", f"{transposes} {a} {b} {output} {compute}")
    ):
        raise ValueError("not a GEMM")
    gemm = GemmType.of(transposes, a, b, output, compute)
    return gemm, gemm.with_leading(tuple(numbers))
