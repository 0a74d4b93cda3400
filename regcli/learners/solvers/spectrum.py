"""Minimise ‖Zw − y‖² + λ·Σ γ·w² by orthogonal factors, and decide the numerical rank of Z.

A grid of λ shares one singular value decomposition; one λ uses QR, which is several times faster, unless
Z is nearly singular (Golub and Van Loan, 2013, chapter 5). Terms with γ = 0 are projected out first, which
leaves the other weights unchanged (the Frisch–Waugh–Lovell theorem).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regcli.learners.base import EPS, Data, Fault, Smoother, WeightPath, faults
from regcli.learners.solvers.algebra import (
    column_norms,
    is_wide,
    largest,
    tall_qr,
    triangular_inverse,
)
from regcli.tables.table import Bools, Floats

# A fit is flagged when rounding could change it by more than this share.
FLAG_SHARE = 0.01
# One SVD finds values down to this share of the largest to about 12 digits, down to its square to 9,
# and below its fourth power (4,500·ε) perhaps to none.
RESOLVED = 1e-3
Factors = tuple[Floats, Floats]
Modes = tuple[Floats, Floats, Floats, Floats]


@dataclass(frozen=True)
class RidgeSmoother(Smoother):
    """A smoother with Z·right = left·diag(gains), so that its hat matrix is left·diag(shrinkage)·leftᵀ."""

    gains: Floats  # (trials, modes)

    @cached_property
    def shrinkage(self) -> Floats:
        return self.filters * self.gains[:, None]


class Spectrum(NamedTuple):
    """Z·right = left·diag(singular), with the free terms' modes first and min(rows, terms) modes in all.

    On the other modes Ω(right·c) = ‖c‖². Methods take λ as (strengths,) or (trials, strengths).
    """

    left: Floats  # (trials, rows, modes), orthonormal columns
    right: Floats  # (trials, terms, modes)
    singular: Floats  # (trials, modes); 0 where it was lost in rounding
    noise: Floats  # (trials, modes): the rounding error of each singular value
    penalised: Bools  # (trials, modes)
    dependent: Bools  # (trials,): the free terms alone have no unique fit

    def damping(self, lam: Floats) -> Floats:
        """Return λ on the penalised modes and 0 on the free, as (trials, strengths, modes)."""
        return lam[..., None] * self.penalised[:, None]

    def unfitted(self, lam: Floats) -> Floats:
        """Return the share λ/(s² + λ) of each mode that stays in the residuals, free of cancellation."""
        damping = self.damping(lam)
        total = self.singular[:, None] ** 2 + damping
        return np.divide(damping, total, out=np.ones_like(total), where=total > 0)

    def smoother(self, lam: Floats) -> RidgeSmoother:
        """Return the filters s/(s² + λ), and flag the λ at which rounding could decide the fit."""
        # Strengths are the last axis in memory, since that is the long one.
        singular, noise = self.singular[..., None], self.noise[..., None]
        total = self.penalised[..., None] * lam[..., None, :]
        total += singular**2
        unsure = np.repeat(self.dependent[:, None], total.shape[2], axis=1)
        if (weak := (FLAG_SHARE * singular <= noise).any(axis=(1, 2))).any():
            lost = (total[weak] <= (noise[weak] / FLAG_SHARE) ** 2).any(axis=1)
            total[total == 0] = np.inf
            # A mode that λ damps can still leak noise/(s² + λ) of the residuals into the weights.
            leak, fitted = ((each[weak] / total[weak]).max(axis=1) for each in (noise, singular))
            unsure[weak] |= lost | (leak > FLAG_SHARE * fitted)
        filters = np.divide(singular, total, out=total).mT
        return RidgeSmoother(self.left, self.right, filters, faults(unsure, Fault.SINGULAR), self.singular)


def decompose(z: Floats, gamma: Floats) -> Spectrum:
    """Project out the free terms, and take the SVD of the others in units where their penalty is ‖w‖²."""
    free = gamma == 0
    units = 1 / np.sqrt(np.where(free, 1, gamma))
    scaled = z * units
    if free.any() and not free.all():
        spectrum = _with_free_terms(scaled, free)
    else:
        left, singular, right, noise = _modes(scaled, column_norms(scaled))
        penalised = np.full(singular.shape, not free.any())
        spectrum = Spectrum(left, right, singular, noise, penalised, np.zeros(len(z), bool))
    spectrum.right[...] *= units[:, None]
    return spectrum


def _with_free_terms(z: Floats, free: Bools) -> Spectrum:
    """Decompose the trials in groups whose free terms have the same rank."""
    trials, rows, terms = z.shape
    basis, z = np.linalg.qr(z) if rows > terms else (None, z)
    norms, modes = column_norms(z), z.shape[1]
    rotation, first, inner, first_noise = _modes(z[..., free], norms[:, free], complete=True)
    ranks = np.count_nonzero(first, axis=1)
    left, right = rotation.copy(), np.zeros((trials, terms, modes))
    singular, noise = np.zeros((2, trials, modes))
    for rank in np.unique(ranks):
        group = slice(None) if (ranks == rank).all() else np.flatnonzero(ranks == rank)
        others, sizes = z[group].compress(~free, axis=2), norms[group][:, ~free]
        # In the rotated rows, the first `rank` are what the free terms fit, and the others are decomposed.
        rest, inverse = rotation[group].mT @ others, inner[group, :, :rank] / first[group, None, :rank]
        if rank > 1:  # their basis has the SVD's error, and their fits to the other columns can cancel
            fits = inverse @ rest[:, :rank]
            rest[:, rank:] = rotation[group, :, rank:].mT @ (others - z[group].compress(free, axis=2) @ fits)
            sizes = sizes + column_norms(norms[group][:, free, None] * fits)
        u, s, v, error = _modes(rest[:, rank:], sizes, complete=True)
        used = rank + s.shape[1]
        block = right[group]  # a penalised mode takes its own fit out of the free weights
        block[:, free, :rank] = inner[group, :, :rank]
        block[:, ~free, rank:used] = v
        block[:, free, rank:used] = -inverse @ (rest[:, :rank] @ v)
        left[group, :, rank:], right[group] = rotation[group, :, rank:] @ u, block
        singular[group, :used] = np.hstack([first[group, :rank], s])
        noise[group, :used] = np.hstack([first_noise[group, :rank], error])
    penalised = np.arange(modes) >= ranks[:, None]
    left = left if basis is None else basis @ left
    return Spectrum(left, right, singular, noise, penalised, ranks < first.shape[1])


def _modes(a: Floats, norms: Floats, complete: bool = False) -> Modes:
    """Return U (square if `complete`), s, V and the rounding error of s, with lost modes zeroed and last.

    Each column is known to a share ε of its own norm, so s is known to ε·‖norms·v‖, whatever the units.
    LAPACK errs by some multiple of ε·max(s) that differs between versions, so a value that this could
    explain is measured again from the columns before it counts towards the rank.
    """
    tall = a.shape[1] > a.shape[2]
    # LAPACK is faster on the tall one of A and Aᵀ.
    first, s, second = np.linalg.svd(a if tall else a.mT, full_matrices=complete and tall)
    u, v = (first, second.mT) if tall else (second.mT, first)
    modes, top = s.shape[1], s[:, :1]
    floor, smallest = 4 * EPS * top, np.where(norms > 0, norms, np.inf).min(axis=1, initial=np.inf)
    # Small values come either from columns of very different sizes, or from nearly dependent ones.
    graded = (s < RESOLVED**2 * top).any(axis=1) & (smallest[:, None] < RESOLVED * top).any(axis=1)
    doubted = ~graded & ((s > floor) & (s < RESOLVED**4 * top)).any(axis=1)
    settled = np.count_nonzero(s >= RESOLVED**2 * top, axis=1)
    for done in set(settled[doubted].tolist()):
        some = doubted & (settled == done)
        parts = u[some, :, :modes], s[some], v[some]
        _remeasure(a[some], *parts, done)
        u[some, :, :modes], s[some], v[some] = parts
    for trial in np.flatnonzero(graded):
        u[trial, :, :modes], s[trial], v[trial] = _graded_svd(a[trial], norms[trial])
        floor[trial] = 4 * EPS * min(smallest[trial], s[trial, 0])
        if u.shape[2] > modes:
            u[trial, :, modes:] = np.linalg.qr(u[trial, :, :modes], "complete")[0][:, modes:]
    noise = EPS * column_norms(norms[..., None] * v)
    # Rounding errors in a sum of m terms add up like √m.
    s[s <= np.maximum(floor, (4 + np.sqrt(max(a.shape[1:]))) * noise)] = 0
    # A column of zeros gets a weight of exactly 0.
    empty = np.asarray(~a.any(axis=1))
    if empty.any():
        v[empty[..., None] & (s > 0)[:, None]] = 0
    # Move the lost modes to the end.
    for trial in np.flatnonzero(((s[:, :-1] == 0) & (s[:, 1:] > 0)).any(axis=1)):
        order = np.argsort(s[trial] == 0, kind="stable")
        for array in (u, s, v, noise):
            array[trial][..., : len(order)] = array[trial][..., order]
    return u, s, v, noise


def _remeasure(a: Floats, u: Floats, s: Floats, v: Floats, done: int) -> None:
    """Find the modes after the first `done` again, in place, by an SVD in which they are the largest."""
    first, rest = np.s_[..., :done], np.s_[..., done:]
    for _ in range(2):  # take what the first modes explain out of A·V
        v[rest] -= (v[first] / s[first][..., None, :]) @ (u[first].mT @ (a @ v[rest]))
    inner, s[rest], outer = np.linalg.svd(u[rest].mT @ (a @ v[rest]))
    u[rest], v[rest] = u[rest] @ inner, v[rest] @ outer.mT


def _graded_svd(a: Floats, norms: Floats) -> tuple[Floats, Floats, Floats]:
    """Return an SVD whose small values are accurate although the columns differ hugely in size."""
    order = np.argsort(-norms, kind="stable")  # Householder's QR needs the long columns first
    u, s, v = np.linalg.qr(a[:, order])[0], np.zeros(min(a.shape)), np.eye(len(order))[:, order]
    done = 0
    while done < len(s):
        _remeasure(a, u, s, v, done)
        done += int(np.count_nonzero(s[done:] >= RESOLVED * s[done]))
    return u, s, v[:, : len(s)]


# Conditions below this are so far from a loss of rank that a rough estimate of them is enough.
SAFE = 1e9


def damped_qr(z: Floats, gamma: Floats, lam: float) -> Factors:
    """Return Z's rows of Q, and R, where QR is Z with the further rows √(λγ).

    These come first, since Householder's QR keeps small rows accurate only below large ones.
    """
    damped = np.hstack([np.tile(np.diag(np.sqrt(lam * gamma)), (len(z), 1, 1)), z]) if lam else z
    basis, upper = tall_qr(damped)
    return basis[:, -z.shape[1] :], upper


def least_squares(data: Data) -> WeightPath:
    """Fit with no penalty. Where the fit is not unique, give the one of least Ω."""
    return pseudo_inverse(data.z, data.gamma).path(data.y, 0.0)


@np.errstate(all="ignore")
def pseudo_inverse(z: Floats, gamma: Floats, lam: float = 0.0, qr: Factors | None = None) -> RidgeSmoother:
    """Return the smoother at one λ. At λ = 0 with fewer rows than terms, it gives the fit of least Ω.

    `qr` may be the `damped_qr` of Z with further columns, since the first columns have the first factors.
    """
    trials, rows, terms = z.shape
    if rows >= terms:
        left, upper = qr or damped_qr(z, gamma, lam)
        left, upper = left[..., :terms], upper[:, :terms, :terms]
        right = triangular_inverse(upper)
        condition = largest(column_norms(upper) * column_norms(right.mT))
    elif not lam and gamma.all() and not is_wide(rows, terms):
        units = gamma[:, None] ** -0.5
        basis, upper = np.linalg.qr(units * z.mT)
        left, inverse = np.tile(np.eye(rows), (trials, 1, 1)), triangular_inverse(upper)
        right, norms = units * basis @ inverse.mT, column_norms(z) * units[:, 0]
        # An SVD is no more accurate than this, unless the columns differ in size or the rank is in doubt.
        alike = np.fmax(norms.min(axis=1) / largest(norms), RESOLVED)
        condition = np.linalg.norm(norms, axis=1) * np.linalg.norm(inverse, axis=(1, 2)) * RESOLVED / alike
    else:
        return decompose(z, gamma).smoother(np.array([lam]))
    filters, fault = np.ones((trials, 1, min(rows, terms))), np.zeros((trials, 1), np.int8)
    gains, unsure = np.ones_like(filters[:, 0]), ~(condition < SAFE)
    if unsure.any():
        exact = decompose(z[unsure], gamma).smoother(np.array([lam]))
        left = left.copy()  # since it may be part of `qr`
        left[unsure], right[unsure] = exact.left, exact.right
        filters[unsure], fault[unsure], gains[unsure] = exact.filters, exact.fault, exact.gains
    return RidgeSmoother(left, right, filters, fault, gains)
