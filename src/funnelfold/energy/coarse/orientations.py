"""The coarse energy's term for predicted orientations, which is what tells a fold from its mirror image."""

import math
from typing import Any

import numpy as np

from funnelfold.energy.coarse.model import Model
from funnelfold.energy.coarse.sites import Frame, push, site, turn
from funnelfold.energy.coarse.terms import ONE, ZERO
from funnelfold.kernels import inlined, routine
from funnelfold.protein.geometry import CA_BOND, CB_ANGLE, CB_BOND
from funnelfold.protein.residues import CA, CB, N
from funnelfold.protein.restraints import HARMONICS
from funnelfold.protein.vectors import Array, Vector, add, cross, dot, scale, subtract

SOFTENING = np.float32(0.02)  # fades a dihedral's energy where its atoms line up and leave it undefined


@inlined
def _axes(sites: Array, i: int) -> Frame:
    """Towards N, square to both, and along the bond to CB. A residue is rigid, so none needs measuring."""
    ca = site(sites, i, CA)
    along = scale(subtract(site(sites, i, CB), ca), np.float32(1 / CB_BOND))
    to_n = scale(subtract(site(sites, i, N), ca), np.float32(1 / (CA_BOND * math.sin(CB_ANGLE))))
    aside = cross(along, to_n)
    return cross(aside, along), aside, along


@inlined
def _dihedral(series: Array, x: Any, y: Any) -> tuple[Any, Any, Any]:
    """The energy of the angle of the point (x, y), and its slopes along x and y."""
    inverse = ONE / math.sqrt(x * x + y * y + SOFTENING)
    x, y = x * inverse, y * inverse
    real, imaginary, energy, by_x, by_y = ONE, ZERO, ZERO, ZERO, ZERO
    for k in range(HARMONICS):
        a, b, order = series[2 * k], series[2 * k + 1], np.float32(k + 1)
        by_x += order * (a * real - b * imaginary)
        by_y -= order * (a * imaginary + b * real)
        real, imaginary = real * x - imaginary * y, real * y + imaginary * x
        energy += a * real - b * imaginary
    outward = by_x * x + by_y * y
    return energy, (by_x - outward * x) * inverse, (by_y - outward * y) * inverse


@inlined
def _tilt(series: Array, side: int, cosine: Any) -> tuple[Any, Any]:
    """By the recurrences of Chebyshev's polynomials of both kinds."""
    earlier, term, earlier_slope, term_slope, energy, slope = ONE, cosine, ZERO, ONE, ZERO, ZERO
    twice = cosine + cosine
    for k in range(HARMONICS):
        energy += series[2 * k + side] * term
        slope += series[2 * k + side] * np.float32(k + 1) * term_slope
        earlier, term = term, twice * term - earlier
        earlier_slope, term_slope = term_slope, twice * term_slope - earlier_slope
    return energy, slope


@inlined
def _view(series: Array, side: int, axes: Frame, towards: Vector) -> tuple[Any, Vector]:
    """The energy of where one residue sees the other, and its gradient by that direction."""
    bearing, by_x, by_y = _dihedral(series[1 + side], dot(towards, axes[0]), dot(towards, axes[1]))
    tilt, by_cosine = _tilt(series[3], side, -dot(towards, axes[2]))
    return bearing + tilt, add(add(scale(axes[0], by_x), scale(axes[1], by_y)), scale(axes[2], -by_cosine))


@routine
def orientations(model: Model, sites: Array, gradient: Array | None) -> Any:
    total = ZERO
    for k in range(len(model.oriented)):
        i, j, series = model.oriented[k, 0], model.oriented[k, 1], model.series[k]
        axes_i, axes_j = _axes(sites, i), _axes(sites, j)
        between = subtract(site(sites, j, CB), site(sites, i, CB))
        inverse = ONE / math.sqrt(dot(between, between) + np.float32(1e-6))
        line, a, b = scale(between, inverse), axes_i[2], axes_j[2]
        from_i, by_i = _view(series, 0, axes_i, line)
        from_j, by_j = _view(series, 1, axes_j, scale(line, -ONE))
        a_along, b_along, normal = dot(a, line), dot(b, line), cross(a, b)
        twist, by_x, by_y = _dihedral(series[0], dot(a, b) - a_along * b_along, dot(normal, line))
        total += from_i + from_j + twist
        if gradient is not None:
            by_a = add(scale(subtract(b, scale(line, b_along)), by_x), scale(cross(b, line), by_y))
            by_b = add(scale(subtract(a, scale(line, a_along)), by_x), scale(cross(line, a), by_y))
            turn(gradient, i, add(cross(by_i, line), cross(a, by_a)))
            turn(gradient, j, add(cross(line, by_j), cross(b, by_b)))
            by_line = subtract(scale(normal, by_y), scale(add(scale(a, b_along), scale(b, a_along)), by_x))
            by_line = add(by_line, subtract(by_i, by_j))
            push(gradient, j, CB, i, CB, scale(subtract(by_line, scale(line, dot(by_line, line))), inverse))
    return total
