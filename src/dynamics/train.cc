#include "dynamics/train.h"

#include <bit>
#include <stdexcept>

#include "core/parallel.h"
#include "core/progress.h"
#include "core/serial.h"
#include "nn/adam.h"

namespace kybern {
namespace {

constexpr Index kMinFoldCount = 6;
constexpr Index kUpdatesPerCheck = 100;
constexpr Index kMaxHeldOutCount = 4096;
// Validations without improvement before the learning rate halves, and halvings before stopping.
constexpr Index kMaxPlateauCheckCount = 3;
constexpr Index kMaxHalvingCount = 4;
constexpr double kMinImprovement = 1e-4;
// Polyak averaging: the moving average of the parameters is validated and returned, since it has
// less minibatch noise.
constexpr Index kUpdatesPerAverage = 4;
constexpr float kAveragingPerCheck = 6;
// Held-out losses above this are compressed, so that an outlier does not decide early stopping.
constexpr float kHeldOutLossThreshold = 4;

// The checkpointed training state of one member.
struct TrainState {
  Floats parameters;
  Floats average;
  Floats best;
  Adam adam;
  float rate;
  Random random;
  Index plateau_count = 0;
  Index halving_count = 0;
  TrainReport report = {};

  Json Save() const {
    return {{"parameters", parameters},
            {"average", average},
            {"best", best},
            {"adam", adam.Save()},
            {"random", std::bit_cast<std::uint64_t>(random)},
            {"course", std::tie(rate, plateau_count, halving_count, report.updates,
                                report.converged, report.curve, report.held_out_loss)}};
  }

  void Restore(const Json& json) {
    RestoreSameSize(json.at("parameters"), parameters);
    RestoreSameSize(json.at("average"), average);
    RestoreSameSize(json.at("best"), best);
    adam.Restore(json.at("adam"));
    random = std::bit_cast<Random>(json.at("random").get<std::uint64_t>());
    std::tie(rate, plateau_count, halving_count, report.updates, report.converged, report.curve,
             report.held_out_loss) =
        json.at("course")
            .get<std::tuple<float, Index, Index, Index, bool, std::vector<double>, double>>();
  }
};

// Trains one member with Adam, a reduce-on-plateau learning rate and early stopping.
class MemberTrainer {
 public:
  struct Schedule {
    Index updates_per_check;
    // The mean of the Gaussian prior on the weights.
    Floats prior_mean;
    const ExtraLoss* extra = nullptr;
  };

  MemberTrainer(const MlpEnsemble& mlp_ensemble, const Examples& examples,
                const TrainOptions& options, Index index, Random random)
      : examples_(examples),
        options_(options),
        random_(random),
        likelihood_(mlp_ensemble, options.batch_size),
        loss_threshold_(kHeldOutLossThreshold * mlp_ensemble.head.target_count()) {
    for (Index i = 0; i < examples.inputs.rows; ++i) {
      if (std::ranges::all_of(examples.targets.Row(i), [](float x) { return std::isnan(x); }))
        continue;
      (IsHeldOut(examples.origins[i], index, mlp_ensemble.size()) ? held_out_ : training_)
          .push_back(i);
    }
    if (training_.empty()) training_ = held_out_;
    if (held_out_.empty()) held_out_ = training_;
    random_.Shuffle(held_out_);
    held_out_.resize(std::min(std::ssize(held_out_), kMaxHeldOutCount));
  }

  TrainReport Train(const Schedule& schedule, Member& member, Progress& progress) {
    const Floats start = Flatten(member);
    TrainState state{
        start,  start, start, Adam(std::ssize(start), {.max_norm = 5}), options_.learning_rate,
        random_};
    TrainReport& report = state.report;
    Checkpoint checkpoint(options_.checkpoints, random_);
    checkpoint.Resume([&](const Json& json) { state.Restore(json); });
    // Also needed on resuming, since an ExtraLoss scales its gradient by its last validation loss.
    report.first_loss = ComputeHeldOutLoss(schedule, state.average);
    if (report.updates == 0) report.held_out_loss = report.first_loss;
    progress.Advance(report.updates);
    const auto finished = [&] {
      return report.updates >= options_.max_updates || report.converged || training_.empty();
    };
    while (!finished()) {
      RunUpdates(schedule, state);
      Validate(schedule, state);
      checkpoint.SaveIfDue(finished(), [&] { return state.Save(); });
      progress.Advance(schedule.updates_per_check);
    }
    Unflatten(state.best, member);
    progress.Advance(std::max<Index>(0, options_.max_updates - report.updates));
    if (!report.curve.empty() &&
        std::ranges::none_of(report.curve, [](double loss) { return std::isfinite(loss); })) {
      throw std::runtime_error(
          "Training diverged: the held-out loss was never finite. Nothing was saved.");
    }
    return report;
  }

 private:
  void RunUpdates(const Schedule& schedule, TrainState& state) {
    // The learning rate also decays linearly towards `max_updates`, even without a plateau.
    const float remaining_fraction =
        1 - static_cast<float>(state.report.updates) / options_.max_updates;
    state.adam.set_rate(std::min(state.rate, 1.5F * remaining_fraction * options_.learning_rate));
    const float prior_weight =
        options_.prior_precision * options_.batch_size / std::ssize(training_);
    Floats gradient(state.parameters.size());
    std::vector<Index> batch(options_.batch_size);
    for (Index i = 1; i <= schedule.updates_per_check; ++i) {
      for (Index& example : batch)
        example = training_[state.random.DrawIndex(std::ssize(training_))];
      likelihood_.Gradient(state.parameters, examples_, batch, gradient);
      if (schedule.extra != nullptr)
        schedule.extra->add_gradient(state.parameters, options_.batch_size, state.random, gradient);
      AddPriorGradient(state.parameters, schedule.prior_mean, prior_weight, gradient);
      state.adam.Step(gradient, 1.0F / options_.batch_size, state.parameters);
      if (i % kUpdatesPerAverage == 0) {
        UpdateMovingAverage(state.parameters, kAveragingPerCheck / schedule.updates_per_check,
                            state.average);
      }
    }
    state.report.updates += schedule.updates_per_check;
  }

  void Validate(const Schedule& schedule, TrainState& state) {
    TrainReport& report = state.report;
    const double loss = report.curve.emplace_back(ComputeHeldOutLoss(schedule, state.average));
    state.plateau_count =
        loss < report.held_out_loss - kMinImprovement ? 0 : state.plateau_count + 1;
    if (loss < report.held_out_loss) {
      report.held_out_loss = loss;
      state.best = state.average;
    }
    // The allowed plateau length grows with the training time.
    if (state.plateau_count >= kMaxPlateauCheckCount + std::ssize(report.curve) / 25) {
      state.plateau_count = 0;
      state.rate /= 2;
      report.converged = ++state.halving_count == kMaxHalvingCount;
    }
  }

  double ComputeHeldOutLoss(const Schedule& schedule, const Floats& parameters) {
    double sum = 0;
    for (Index first = 0; first < std::ssize(held_out_); first += options_.batch_size) {
      const Index count = std::min(options_.batch_size, std::ssize(held_out_) - first);
      for (const float loss :
           likelihood_.Losses(parameters, examples_, std::span(held_out_).subspan(first, count))) {
        sum += loss > loss_threshold_ ? loss_threshold_ + std::log1p(loss - loss_threshold_) : loss;
      }
    }
    return sum / static_cast<double>(held_out_.size()) +
           (schedule.extra != nullptr ? schedule.extra->held_out(parameters) : 0);
  }

  const Examples& examples_;
  const TrainOptions& options_;
  Random random_;
  Likelihood likelihood_;
  float loss_threshold_;
  std::vector<Index> training_;
  std::vector<Index> held_out_;
};

Member InitializeMember(const Examples& examples, const MixtureDensityHead& head,
                        const TrainOptions& options, Random random) {
  const Index latent_size = examples.individual_count > 1 ? options.latent_size : 0;
  Member member{InitializeNetwork(MakeMlpArchitecture(latent_size + examples.inputs.cols,
                                                      options.hidden, head.output_count()),
                                  random),
                Matrix(latent_size, examples.individual_count)};
  // Latents start close together, so that they separate only as far as the data require and
  // interpolation between individuals is meaningful.
  for (Index row = 0; row < latent_size; ++row) {
    for (float& value : member.latents.Row(row)) value = 0.1 * random.DrawNormal();
  }
  return member;
}

}  // namespace

void to_json(Json& json, const TrainReport& report) {
  json = {{"updates", report.updates},
          {"converged", report.converged},
          {"held_out_loss", report.held_out_loss},
          {"plot", {{"updates_per_point", kUpdatesPerCheck}, {"held_out_loss", report.curve}}}};
}

void ExpandInputBounds(ConstView inputs, View bounds) {
  for (Index i = 0; i < inputs.rows; ++i) {
    for (Index col = 0; col < inputs.cols; ++col) {
      bounds[0][col] = std::min(bounds[0][col], inputs[i][col]);
      bounds[1][col] = std::max(bounds[1][col], inputs[i][col]);
    }
  }
}

Matrix ComputeInputBounds(ConstView inputs) {
  Matrix bounds(2, inputs.cols);
  for (const Index row : {0, 1}) Copy(inputs.Rows(0, 1), bounds.Rows(row, 1));
  ExpandInputBounds(inputs, bounds);
  return bounds;
}

bool IsHeldOut(const Transitions::Origin& origin, Index member, Index members) {
  return origin.GetFold(std::max(members, kMinFoldCount)) == member;
}

TrainedMlpEnsemble TrainMlpEnsemble(const Examples& examples, const MixtureDensityHead& head,
                                    const TrainOptions& options, const Random& random,
                                    const Context& context, const std::string& task) {
  MlpEnsemble untrained{head, {}, ComputeInputBounds(examples.inputs)};
  for (Index m = 0; m < options.members; ++m)
    untrained.members.push_back(InitializeMember(examples, head, options, random.Fork(m)));
  TrainedMlpEnsemble trained{untrained, std::vector<TrainReport>(options.members)};
  const MemberTrainer::Schedule schedule{
      kUpdatesPerCheck, Floats(untrained.members.front().network.parameters.size())};
  Progress progress(context, task, options.members * options.max_updates);
  ParallelFor(options.members, [&](Index m) {
    trained.reports[m] =
        MemberTrainer(untrained, examples, options, m, random.Fork(m).Fork("batches"))
            .Train(schedule, trained.mlp_ensemble.members[m], progress);
  });
  return trained;
}

double FineTuneMember(const MlpEnsemble& population, const Examples& examples, Index index,
                      Random random, Member& member) {
  const TrainOptions options{
      .max_updates = 1500, .batch_size = 64, .learning_rate = 5e-4F, .prior_precision = 100};
  const Context silent;
  Progress progress(silent, "", 1);
  const TrainReport report = MemberTrainer(population, examples, options, index, random)
                                 .Train({20, member.network.parameters}, member, progress);
  return report.first_loss - report.held_out_loss;
}

void FineTuneWithExtraLoss(const MlpEnsemble& mlp_ensemble, const Examples& examples,
                           const ExtraLoss& extra, const TrainOptions& options, Floats prior_mean,
                           Index index, Random random, Member& member) {
  const Context silent;
  Progress progress(silent, "", 1);
  // Larger datasets need more updates for a measurable improvement.
  const Index updates_per_check =
      std::clamp<Index>(std::min(examples.inputs.rows / 400, options.max_updates / 12), 40, 160);
  MemberTrainer(mlp_ensemble, examples, options, index, random)
      .Train({updates_per_check, std::move(prior_mean), &extra}, member, progress);
}

}  // namespace kybern
