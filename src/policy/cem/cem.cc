#include "policy/cem/cem.h"

#include <numeric>
#include <optional>
#include <ranges>

#include "core/parallel.h"
#include "core/progress.h"

namespace kybern {
namespace {

constexpr Index kPopulationSize = 24;
constexpr double kGenerationCount = 14;
constexpr Index kMinBatchSize = 96;
// The variance update is smoothed, because returns are noisy and the elite set is small.
constexpr double kVarianceLearningRate = 0.25;
constexpr double kDeviationDecay = 0.97;
// TunePulseRate tries this many steps of kLogRateStep on each side of the current log interval.
constexpr Index kRateGridRadius = 6;
constexpr float kLogRateStep = 0.1F;
constexpr Index kRateEvaluationCount = 3;
// The error of a model adapted from one episode is comparable to the variation between individuals,
// so only this fraction of the optimal change is applied.
constexpr float kRateUpdateFraction = 0.5F;

// The Gaussian search distribution of one weight or bias of the linear policy.
struct Coordinate {
  Index row;
  Index score;
  double mean;
  double deviation;
};

class CemOptimizer {
 public:
  CemOptimizer(const Problem& problem, const Random& random)
      : problem_(problem),
        actions_(problem.encoder.schema.actions),
        state_size_(problem.encoder.embedding.state_size()),
        random_(random),
        batch_size_(
            problem.batch_size_multiple *
            ((kMinBatchSize + problem.batch_size_multiple - 1) / problem.batch_size_multiple)) {
    base_.shape = MakeMlpArchitecture(state_size_, {},
                                      MlpPolicy::GetScoreOffset(actions_, std::ssize(actions_)));
    base_.parameters.resize(base_.shape.parameter_count());
  }

  // Centers the search distribution on the best constant value or rate, one action at a time.
  void Initialize() {
    for (Index action = 0; action < std::ssize(actions_); ++action) {
      const std::vector<Network> candidates = MakeConstantPolicies(action);
      const std::vector<double> returns = EvaluateCandidates(candidates);
      base_ = candidates[std::ranges::max_element(returns) - returns.begin()];
      AddCoordinates(action);
    }
  }

  // Returns `warm_start_policy` with retuned pulse rates, or nullopt unless it is a linear pulse
  // policy.
  std::optional<Network> TunePulseRate(const PolicyFunction* warm_start_policy) {
    const Network* initial =
        warm_start_policy != nullptr ? warm_start_policy->GetScoreNetwork() : nullptr;
    if (initial == nullptr || initial->shape.widths != base_.shape.widths) return {};
    Network network = *initial;
    for (Index action = 0; action < std::ssize(actions_); ++action) {
      if (FindTimeSincePulseIndex(action) == state_size_) return {};
      const Index score = MlpPolicy::GetScoreOffset(actions_, action) + 1;
      std::vector<Network> candidates(2 * kRateGridRadius + 1, network);
      for (Index i = -kRateGridRadius; i <= kRateGridRadius; ++i)
        GetWeight(candidates[kRateGridRadius + i], state_size_, score) += kLogRateStep * i;
      std::vector<double> returns(candidates.size());
      for (Index trial = 0; trial < kRateEvaluationCount; ++trial)
        std::ranges::transform(returns, EvaluateCandidates(candidates), returns.begin(),
                               std::plus());
      const Index best = std::ranges::max_element(returns) - returns.begin() - kRateGridRadius;
      GetWeight(network, state_size_, score) += kRateUpdateFraction * kLogRateStep * best;
    }
    return network;
  }

  // Samples and evaluates one generation, refits to its elite, and returns its mean return.
  double RunGeneration(Index population_size) {
    const Index size = std::ssize(coordinates_);
    // Antithetic sampling cancels the first-order sampling noise.
    std::vector<std::vector<double>> normals(population_size, std::vector<double>(size));
    std::vector<Network> candidates;
    for (Index i = 0; i < population_size; ++i) {
      for (Index c = 0; c < size; ++c)
        normals[i][c] = i % 2 == 0 ? random_.DrawNormal() : -normals[i - 1][c];
      candidates.push_back(MakeCandidate(normals[i]));
    }
    const std::vector<double> returns = EvaluateCandidates(candidates);
    std::vector order(std::from_range, std::views::iota(Index{0}, population_size));
    std::ranges::stable_sort(order, std::greater(), [&](Index i) { return returns[i]; });
    const Index elite_count = population_size / 4;
    for (Index c = 0; c < size; ++c) {
      double shift = 0;
      double square = 0;
      for (Index rank = 0; rank < elite_count; ++rank) {
        shift += normals[order[rank]][c] / elite_count;
        square += std::pow(normals[order[rank]][c], 2) / elite_count;
      }
      coordinates_[c].mean += shift * coordinates_[c].deviation;
      coordinates_[c].deviation *=
          kDeviationDecay * std::sqrt(std::lerp(1.0, square, kVarianceLearningRate));
    }
    return std::accumulate(returns.begin(), returns.end(), 0.0) / population_size;
  }

  Network GetMeanPolicy() const {
    return ExpandOrdinalScores(MakeCandidate(std::vector<double>(coordinates_.size())));
  }

 private:
  static float& GetWeight(Network& network, Index row, Index score) {
    return network.shape.GetWeights(network.parameters.data(), 0)[row][score];
  }

  // Whether the levels are ordered amounts, such as doses of 0, 2, 4 and 6.
  static bool IsOrdinal(const ActionSpec& spec) {
    return spec.levels.size() > 2 && !IsCategorical(spec);
  }

  // Maps `level` to [-1, 1], the scale of a continuous action's score.
  static float NormalizeLevel(const ActionSpec& spec, float level) {
    return 2 * (level - spec.low) / (spec.high - spec.low) - 1;
  }

  // An ordinal action is searched as one continuous score u, so that its feedback is monotone in
  // the state. Giving level l the score 2 l u - l^2 makes the nearest level the highest.
  Network ExpandOrdinalScores(Network network) const {
    for (Index action = 0; action < std::ssize(actions_); ++action) {
      const ActionSpec& spec = actions_[action];
      const Index first = MlpPolicy::GetScoreOffset(actions_, action);
      for (Index row = 0; row <= state_size_ && IsOrdinal(spec); ++row) {
        const float weight = GetWeight(network, row, first);
        for (Index i = 0; i < std::ssize(spec.levels); ++i) {
          const float level = NormalizeLevel(spec, spec.levels[i]);
          GetWeight(network, row, first + i) =
              level * (2 * weight - (row == state_size_ ? level : 0));
        }
      }
    }
    return network;
  }

  // Returns the state row of the time since `action`'s last pulse, or state_size_ if there is none.
  Index FindTimeSincePulseIndex(Index action) const {
    const auto& rows = problem_.encoder.embedding.state_rows();
    return std::ranges::find_if(rows,
                                [&](const StateRow& row) {
                                  return row.kind == StateRow::Kind::kSincePulse &&
                                         row.source == action;
                                }) -
           rows.begin();
  }

  std::vector<Network> MakeConstantPolicies(Index action) const {
    const ActionSpec& spec = actions_[action];
    const Index first = MlpPolicy::GetScoreOffset(actions_, action);
    std::vector<Network> candidates;
    if (const Index elapsed_row = FindTimeSincePulseIndex(action); elapsed_row < state_size_) {
      // The score is log(time since the last pulse) - log(target interval).
      const Scaler scaler = problem_.encoder.embedding.state_scalers()[elapsed_row];
      for (Index gap = problem_.limits.constraints[action].gap; candidates.size() < 16;
           gap += 1 + gap / 3) {
        Network& network = candidates.emplace_back(base_);
        GetWeight(network, elapsed_row, first + 1) = scaler.standard_deviation;
        GetWeight(network, state_size_, first + 1) = scaler.mean - std::log(gap - 0.5);
      }
      // The last candidate's interval is so long that it never pulses.
      GetWeight(candidates.emplace_back(candidates.back()), state_size_, first + 1) =
          scaler.mean - 10;
      return candidates;
    }
    for (Index level = 0; level < std::ssize(spec.levels); ++level) {
      Network& network = candidates.emplace_back(base_);
      if (IsOrdinal(spec)) {
        GetWeight(network, state_size_, first) = NormalizeLevel(spec, spec.levels[level]);
      } else {
        GetWeight(network, state_size_, first + level) = 0.1F;
      }
    }
    for (Index point = -4; point <= 4 && !spec.discrete(); ++point) {
      GetWeight(candidates.emplace_back(base_), state_size_, first) = point / 4.0F;
    }
    return candidates;
  }

  void AddCoordinates(Index action) {
    const auto& rows = problem_.encoder.embedding.state_rows();
    const bool is_pulse_timed = FindTimeSincePulseIndex(action) < state_size_;
    std::vector<Index> weight_rows;
    for (Index row = 0; row < state_size_; ++row) {
      const bool slow = rows[row].kind == StateRow::Kind::kAverage;
      const bool recent = !rows[row].is_control_input &&
                          rows[row].kind != StateRow::Kind::kAverage &&
                          (rows[row].kind != StateRow::Kind::kChange ||
                           (!is_pulse_timed && rows[row].lookback_steps <= 2));
      if (slow || recent) weight_rows.push_back(row);
    }
    const double bias_deviation = is_pulse_timed ? 0.15 : 0.5;
    const double weight_deviation =
        (is_pulse_timed ? 0.25 : 1) / std::sqrt(std::max<Index>(std::ssize(weight_rows), 1));
    weight_rows.push_back(state_size_);
    // Only score differences between levels matter, so the first level's weights are fixed.
    const ActionSpec& spec = actions_[action];
    const Index first = MlpPolicy::GetScoreOffset(actions_, action);
    const bool has_one_score = !spec.discrete() || IsOrdinal(spec);
    for (Index score = has_one_score ? first : first + 1;
         score < (has_one_score ? first + 1 : first + std::ssize(spec.levels)); ++score) {
      for (const Index row : weight_rows) {
        coordinates_.push_back({row, score, GetWeight(base_, row, score),
                                row == state_size_ ? bias_deviation : weight_deviation});
      }
    }
  }

  Network MakeCandidate(const std::vector<double>& normals) const {
    Network network = base_;
    for (std::size_t c = 0; c < normals.size(); ++c) {
      const Coordinate& coordinate = coordinates_[c];
      GetWeight(network, coordinate.row, coordinate.score) =
          coordinate.mean + coordinate.deviation * normals[c];
    }
    return network;
  }

  // Returns each candidate's mean return, with common random numbers for initial states and noise.
  std::vector<double> EvaluateCandidates(const std::vector<Network>& candidates) {
    const Random shared = random_.Fork(++evaluation_count_);
    std::vector<double> returns(candidates.size());
    ParallelFor(std::ssize(candidates), [&](Index i) {
      const MlpPolicy policy(actions_, ExpandOrdinalScores(candidates[i]));
      Limiter limiter(problem_.encoder.schema, problem_.limits, batch_size_,
                      &problem_.encoder.extractor);
      const RolloutTotals totals = RollOut(
          *problem_.open(batch_size_, evaluation_count_, shared), *policy.MakeActor(batch_size_),
          &limiter, std::ssize(actions_), problem_.burn_in_steps, problem_.scored_steps);
      returns[i] = std::accumulate(totals.returns.begin(), totals.returns.end(), 0.0) / batch_size_;
    });
    return returns;
  }

  const Problem& problem_;
  const std::vector<ActionSpec>& actions_;
  Index state_size_;
  Random random_;
  Index batch_size_;
  Index evaluation_count_ = 0;
  Network base_;
  std::vector<Coordinate> coordinates_;
};

}  // namespace

std::unique_ptr<MlpPolicy> OptimizeLinearPolicy(const Problem& problem, double effort,
                                                const Random& random, const Context& context,
                                                LearnResult& result) {
  const Index generation_count = std::max<Index>(1, std::lround(kGenerationCount * effort));
  Progress progress(context, "Searching for a policy", generation_count + 1);
  CemOptimizer optimizer(problem, random);
  if (auto tuned = optimizer.TunePulseRate(problem.warm_start_policy)) {
    result.notes.emplace_back("This is the earlier policy, with only its pace of pulses changed.");
    progress.Advance(generation_count + 1);
    return std::make_unique<MlpPolicy>(problem.encoder.schema.actions, *std::move(tuned));
  }
  optimizer.Initialize();
  progress.Advance();
  std::vector<double> curve;
  for (Index generation = 0; generation < generation_count; ++generation) {
    curve.push_back(optimizer.RunGeneration(kPopulationSize));
    progress.Advance();
  }
  result.details["generations"] = generation_count;
  result.details["plot"] = {{"mean_return", curve}};
  return std::make_unique<MlpPolicy>(problem.encoder.schema.actions, optimizer.GetMeanPolicy());
}

namespace {

PolicyFunctionPtr LearnByCem(const LearnJob& job) {
  return OptimizeLinearPolicy(job.problem, job.effort, job.random, job.context, job.result);
}

}  // namespace

const Learner kCemLearner{"search", LearnByCem, "network", RestoreMlpPolicy};

}  // namespace kybern
