#include "reproductions/learner_logs.h"

#include "core/parallel.h"
#include "core/progress.h"
#include "features/select_embedding.h"
#include "policy/ddqn/ddqn.h"

namespace kybern {
namespace {

constexpr Index kDdqnBatchSize = 8;
constexpr Index kUpdatesPerBatchStep = 2;

// Wraps a simulator so that its observations are embedded states, and records the trajectory of
// every completed episode.
class RecordingEnvironment : public Environment {
 public:
  RecordingEnvironment(const Simulator& simulator, std::vector<SeededInstance> seeded_instances,
                       const Encoder& encoder)
      : Environment(encoder.embedding.state_size(), 0, std::ssize(seeded_instances)),
        encoder_(encoder),
        environment_(simulator.Open(std::move(seeded_instances))),
        features_(encoder.extractor.size(), batch_size()),
        control_input_(encoder.embedding.control_input_size(), batch_size()),
        embedding_state_(encoder.embedding.embedding_state_size(), batch_size()),
        empty_trajectory_(Trajectory::Allocate(simulator.schema, simulator.log_steps)),
        running_(batch_size()) {}

  void Reset(Index batch_index) override {
    if (running_[batch_index].steps > 1) completed_.push_back(std::move(running_[batch_index]));
    running_[batch_index] = empty_trajectory_;
    environment_->Reset(batch_index);
    Observe(batch_index);
    encoder_.embedding.Start(features_.Cols(batch_index, 1), {},
                             embedding_state_.Cols(batch_index, 1));
    encoder_.embedding.Project(embedding_state_.Cols(batch_index, 1),
                               step_result_.observations.Cols(batch_index, 1));
  }

  void Step(ConstView actions) override {
    environment_->Step(actions);
    step_result_.rewards = environment_->step_result().rewards;
    step_result_.terminals = environment_->step_result().terminals;
    for (Index batch_index = 0; batch_index < batch_size(); ++batch_index) {
      Trajectory& trajectory = running_[batch_index];
      Copy(actions.Cols(batch_index, 1), trajectory.actions.Cols(trajectory.steps - 1, 1));
      Observe(batch_index);
    }
    encoder_.embedding.Encode(actions, {}, control_input_);
    encoder_.embedding.Advance(control_input_, features_, embedding_state_);
    encoder_.embedding.Project(embedding_state_, step_result_.observations);
  }

  std::vector<Trajectory> TakeCompleted() { return std::move(completed_); }

 private:
  void Observe(Index batch_index) {
    const ConstView samples = environment_->step_result().observations.Cols(batch_index, 1);
    running_[batch_index].AppendStep(environment_->step_result(), batch_index);
    for (Index f = 0; f < features_.rows(); ++f) {
      const Feature& feature = encoder_.extractor.features[f];
      WindowAccumulator sums;
      sums.Add(samples[feature.channel][0]);
      features_[f][batch_index] = feature.Compute(sums);
    }
  }

  const Encoder& encoder_;
  std::unique_ptr<Environment> environment_;
  Matrix features_;
  Matrix control_input_;
  Matrix embedding_state_;
  Trajectory empty_trajectory_;
  std::vector<Trajectory> running_;
  std::vector<Trajectory> completed_;
};

// The first kDdqnBatchSize episodes are random, and determine the scaling of the state.
std::vector<Trajectory> CollectDdqnTrajectories(const Simulator& simulator,
                                                const Instance& instance, Index episodes,
                                                const Random& random) {
  std::vector<EpisodeSpec> random_specs;
  std::vector<SeededInstance> seeded_instances;
  for (Index batch_index = 0; batch_index < kDdqnBatchSize; ++batch_index) {
    random_specs.push_back({SeedInstance(instance, batch_index, random.Fork("opening")),
                            MakeScriptAgent(simulator, "random")});
    seeded_instances.push_back(SeedInstance(instance, batch_index, random));
  }
  auto trajectories = CollectTrajectories(simulator, random_specs, simulator.schedule.scored);
  const Dataset random_logs =
      AssembleLogs(simulator, TabulateTrajectories(simulator, random_specs, trajectories));
  const Encoder encoder = MakeEncoder(random_logs, FeatureExtractor::Fit(random_logs), {});

  RecordingEnvironment environment(simulator, std::move(seeded_instances), encoder);
  DdqnTrainer trainer(
      environment, random_logs.schema,
      Limits::MakeDefault(random_logs.schema, MeasureActionConstraints(random_logs)),
      simulator.schedule.scored, {}, random.Fork("learner").Fork(instance.id));
  const Index training_episode_count = episodes - kDdqnBatchSize;
  while (trainer.finished_episodes() < training_episode_count) {
    trainer.Advance(static_cast<double>(trainer.finished_episodes()) / training_episode_count,
                    kUpdatesPerBatchStep);
  }
  std::ranges::move(environment.TakeCompleted(), std::back_inserter(trajectories));
  trajectories.resize(episodes);
  return trajectories;
}

}  // namespace

Recording LogDdqnTraining(const Simulator& simulator, const std::vector<Instance>& instances,
                          Index episodes, const Context& context) {
  const Random random = Random(context.seed).Fork("learner logs");
  std::vector<Trajectory> trajectories(instances.size() * episodes);
  Progress progress(context, "Logging a model-free learner", std::ssize(instances));
  ParallelFor(std::ssize(instances), [&](Index i) {
    std::ranges::move(CollectDdqnTrajectories(simulator, instances[i], episodes, random),
                      &trajectories[i * episodes]);
    progress.Advance();
  });
  std::vector<EpisodeSpec> episode_specs;
  for (const Instance& instance : instances) {
    episode_specs.insert(episode_specs.end(), episodes, {{instance, random}, {"ddqn"}});
  }
  return TabulateTrajectories(simulator, episode_specs, trajectories);
}

}  // namespace kybern
