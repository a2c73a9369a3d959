"""The keywords of each call: the flags, with `_` for `-`. None selects the default."""

# Generated from include/kybern/option_fields.h by `make python-options`. Do not edit.
# ruff: noqa: E501
# fmt: off
import os
from collections.abc import Sequence
from typing import TypeAlias, TypedDict

Path: TypeAlias = str | os.PathLike[str]
Names: TypeAlias = str | Sequence[str]

class Limits(TypedDict, total=False):
    limit: Names | None  #: min, max, change, first, gap, per_minute, total=AMOUNT/SECONDS, or none ([ACTION:]KEY=VALUE)
    rest: float | Names | None  #: The fallback action on a fault ([ACTION=]VALUE|hold:S)

class Common(TypedDict, total=False):
    seed: int | None  #: Random seed, which determines the result
    threads: int | None  #: Thread count; all cores by default
    quiet: bool  #: Show no progress

class Guards(Limits, total=False):
    tolerance: float | None  #: Fall back this many widths outside the training range; 3 by default (WIDTHS)

class Adapt(Common, total=False):
    no_refine: bool  #: Fit only the latent, without fine-tuning the model

class Export(Common, total=False):
    prefix: str | None  #: Prefix of every name in a header. Default: 'kybern'
    hold: float | None  #: Apply the fallback action for each episode's first seconds (S)

class Embed(Common, total=False):
    window: float | None  #: The delay window; from the scan by default (S)
    dimension: int | None  #: Component count; from the scan by default
    max_window: float | None  #: The longest window scanned (S)
    by_simulation: bool  #: Select the window by simulation error

class Instances(Common, total=False):
    instances: int | Path | None  #: Number of instances to sample, or a table of them (N|FILE). Default: '5'
    only: int | str | None  #: Instance ids and inclusive ranges (0-4,7)
    slides: bool  #: nav2d and acrobot as on the paper's slides
    observation_noise: float | None  #: As a fraction of each value, e.g. 0.05

class Validate(Common, total=False):
    warmup: int | None  #: Samples observed before the free run. Default: 50
    horizon: float | None  #: Restart the free run at this interval (S)
    leave_one_out: bool  #: Refit without each individual, then adapt to it
    adapt_on: float | None  #: Duration to adapt on; the first episode by default (S)
    simulations: int | None  #: Number of long runs for the label statistics. Default: 30
    duration: float | None  #: Duration of each long run; 200,000 steps by default (S)

class Learn(Common, Limits, total=False):
    learner: str | None  #: search, plan, ddqn or sarsa; by default, set by the model
    expect: Names | None  #: An effect the model must agree with (OBSERVATION:ACTION:up|down)
    distil: bool  #: Distil the planner into a small reactive network
    reward: str | None  #: Per step, such as "-stim - 20*seizure"; the logged reward by default (EXPRESSION)
    effort: float | None  #: Multiplies the number of model rollouts. Default: 1.0

class Simulate(Instances, total=False):
    policy: Path | None  #: none, random, explore, fixed:HZ, constant:VALUE or FILE.kyb (SCRIPT|FILE). Default: 'none'
    episodes: int | None  #: Episodes per instance. Default: 1
    duration: float | None  #: Duration of each episode (S)

class Reproduce(Common, total=False):
    output: Path | None  #: For the report and runs; kybern-STUDY by default (DIRECTORY)
    domain: str | None  #: nav2d, acrobot or hiv; all by default
    instances: Path | None  #: A table of hidden parameters (FILE)
    only: int | str | None  #: Ids of the new instances (8-11)
    runs: int | None  #: Number of independent runs
    episodes: int | None  #: Episodes on each new instance
    methods: Names | None  #: Run only these methods (A,B)
    parts: Names | None  #: transfer, uncertainty, scaling or gp; all by default (A,B)

class Evaluate(Instances, total=False):
    sim: str | None  #: Score on this simulator (NAME)
    adapt: bool  #: First explore each instance for one episode, and adapt to it
    explore: float | None  #: Duration of the exploration episode (S)
    label_weights: float | Sequence[float] | None  #: In a model: learn again with the label's cost times each weight (W,W)
    episodes: int | None  #: Episodes per instance. Default: 1
    duration: float | None  #: Scored duration of each episode (S)

class Fit(Embed, total=False):
    model: str | None  #: ensemble, bnn, gp or neighbors. Default: 'ensemble'
    latent: str | None  #: How individuals differ: embedded, linear or none. Default: 'embedded'
    latent_size: int | None  #: Dimension of each individual's latent
    embedding: str | None  #: history or spectral
    delays: int | None  #: Steps of history; selected from the data by default
    averages: str | float | Sequence[float] | None  #: Time constants of moving averages; from the data by default (S,S|none)
    hidden: int | Sequence[int] | None  #: Widths of the hidden layers (N,N)
    members: int | None  #: Networks in the ensemble. Default: 8
    modes: int | None  #: Gaussian components in the next step's distribution
    max_updates: int | None  #: Gradient updates per network, before early stopping
    checkpoint: Path | None  #: For resuming a long fit; on the command line, OUTPUT.checkpoint by default (DIRECTORY)
    checkpoint_every: float | None  #: Seconds between checkpoints. Default: 20.0
    alpha: float | None  #: bnn: alpha of the alpha-divergence. Default: 0.5
    weight_samples: int | None  #: bnn: weight samples per update
    mean_of: int | None  #: bnn: average each rollout step over this many new samples
    pseudo_inputs: int | None  #: gp: number of pseudo-inputs
    stimulus: str | None  #: neighbors: logged or interictal
    noise: float | None  #: neighbors: the noise per step; calibrated by default

class Description(Common, total=False):
    observe: Names | None  #: Measured channels to predict (A,B)
    action: Names | None  #: Policy outputs: NAME[:sum|hold|mean|=EVENT] (A,B)
    input: Names | None  #: Exogenous inputs, not set by the policy (A,B)
    covariate: Names | None  #: Constants of each individual (A,B)
    angle: Names | None  #: Observations that are angles, in radians (A,B)
    label: Names | None  #: An annotation: predicted, never an input (NAME[=TEXT|=START..END])
    events: Path | Sequence[Path] | None  #: BIDS events file, one per data file (FILE)
    labelled: str | None  #: The annotated interval, in seconds (A:B)
    individual: str | None  #: Column of individual identifiers (COLUMN)
    individual_from: str | None  #: Extracts the individual from a path (REGEX)
    episode: str | None  #: Column of episode identifiers (COLUMN)
    time: str | None  #: Column of timestamps (COLUMN)
    rate: float | None  #: Sample rate, if there is no time column (HZ)
    step: float | None  #: Time between decisions; one sample by default (S)
    from_: float | None  #: Use the data from this time (S)
    to: float | None  #: Use the data up to this time (S)
    rows: str | None  #: Use these data rows, counted from 0 and excluding B (A:B)
    missing: Names | None  #: A missing-value code (COLUMN=VALUE)
    max_gap: float | None  #: The longest gap allowed within an episode (S)
    blank: float | None  #: Ignore the observations for this long after each pulse (S)
    action_timing: str | None  #: Relative to the row's observation (after|before)
    decimal: str | None  #: The decimal separator, if it is ambiguous (point|comma)
    date_order: str | None  #: The order of dates such as 01/02/2024 (dmy|mdy)

class Replay(Description, total=False):
    hold: float | None  #: Apply the fallback action for each episode's first seconds (S)
