"""The activations, each as the arithmetic for one vector of channels.

Each takes the address of its input, and a function that loads its nth parameter for those channels.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from speechqueue.speech.decoding.steps import Array
from speechqueue.speech.kernels.codegen.builder import Value, polynomial

Parameter = Callable[[int], Value]

_ROUNDER = 1.5 * 2**23
"""Adding this rounds a float to a whole number, which is then in its lowest bits."""
_EXPONENT_BIAS, _MANTISSA_BITS = 127, 23
_MAX_OCTAVES = 60
"""The gate's exponentials are flat long before this, and the product of two stays finite."""


def _fit(function: Callable[[Array], Array], degree: int, low: float, high: float) -> list[float]:
    fitted = Chebyshev.interpolate(function, degree, (low, high))
    return list(map(float, fitted.convert(kind=Polynomial).coef))


# Both are as exact as float32. The first is sin(pi r)^2 / r^2, in powers of r^2.
_SINE_SQUARED = _fit(lambda square: (np.pi * np.sinc(np.sqrt(square))) ** 2, 5, 0, 0.25)
_POWER_OF_TWO = _fit(np.exp2, 6, -0.5, 0.5)


def leaky(source: Value, parameter: Parameter) -> Value:
    return _leak(source.load())


def norm_leaky(source: Value, parameter: Parameter) -> Value:
    return _leak(_norm(source, parameter))


def norm_snake(source: Value, parameter: Parameter) -> Value:
    x = _norm(source, parameter)
    periods = x * parameter(3)
    rest = periods - ((periods + _ROUNDER) - _ROUNDER)
    square = rest * rest
    return (square * parameter(4)).fma(polynomial(square, _SINE_SQUARED), x)


def gate(source: Value, parameter: Parameter) -> Value:
    """Multiply the tanh of the first half of a row by the sigmoid of its second half."""
    signal = _exp(source.load(), 2)
    opening = _exp((source + source.kernel["in_channels"]).load(), -1)
    return (signal - 1) / ((signal + 1) * (opening + 1))


ACTIVATIONS = (leaky, norm_leaky, norm_snake, gate)


def _leak(x: Value) -> Value:
    return (x < x.kernel.zero).choose(x * x.kernel.number("slope"), x)


def _norm(source: Value, parameter: Parameter) -> Value:
    return (source.load() - parameter(0)).fma(parameter(1), parameter(2))


def _exp(x: Value, factor: float) -> Value:
    """Raise e to the power of `factor` times x."""
    octaves = (x * (factor * math.log2(math.e))).at_least(-_MAX_OCTAVES).at_most(_MAX_OCTAVES)
    biased = octaves + (_ROUNDER + _EXPONENT_BIAS)
    rest = octaves - (biased - (_ROUNDER + _EXPONENT_BIAS))
    return polynomial(rest, _POWER_OF_TWO) * biased.shift_bits(_MANTISSA_BITS)
