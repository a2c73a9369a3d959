#include "control/transport/replay_transport.h"

#include <format>

#include "control/transport/lines.h"
#include "data/assembly/load.h"

namespace kybern {
namespace {

class ReplayTransport : public Transport {
 public:
  ReplayTransport(Dataset dataset, Index actions, std::ostream& out)
      : dataset_(std::move(dataset)), actions_(actions), out_(out) {}

  ReadStatus Read(SampleRow& row) override {
    const Schema& schema = dataset_.schema;
    const Episode& episode = dataset_.episodes[episode_];
    if (sample_ == episode.samples.cols()) {
      if (episode_ + 1 == dataset_.episodes.size()) return ReadStatus::kEnd;
      ++episode_;
      sample_ = step_ = 0;
      return ReadStatus::kNewEpisode;
    }
    row.time_s = episode.start_s + static_cast<double>(sample_) / schema.rate_hz;
    row.delivered.assign(actions_, kMissing);
    if (step_ > 0 && sample_ == schema.GetFirstSample(step_)) {
      for (Index a = 0; a < episode.actions.rows(); ++a)
        row.delivered[a] = episode.actions[a][step_ - 1];
    }
    row.sample.clear();
    for (Index c = 0; c < episode.samples.rows(); ++c)
      row.sample.push_back(episode.samples[c][sample_]);
    if (++sample_ == schema.GetFirstSample(step_ + 1)) ++step_;
    // A step's input acts from that step's last row on.
    for (Index i = 0; i < episode.inputs.rows(); ++i)
      row.sample.push_back(step_ > 0 ? episode.inputs[i][step_ - 1] : kMissing);
    const auto& covariates = dataset_.individuals[episode.individual].covariates;
    row.sample.insert(row.sample.end(), covariates.begin(), covariates.end());
    return ReadStatus::kRow;
  }

  void Send(const std::string& line) override { SendLine(line, out_); }
  std::string FormatLocation() const override {
    const Episode& episode = dataset_.episodes[episode_];
    return std::format("{}, at {:.7g} s", episode.source,
                       episode.start_s + static_cast<double>(sample_) / dataset_.schema.rate_hz);
  }
  bool reports_delivery() const override { return !dataset_.schema.actions.empty(); }

 private:
  Dataset dataset_;
  Index actions_;
  std::ostream& out_;
  std::size_t episode_ = 0;
  Index sample_ = 0;
  Index step_ = 0;
};

}  // namespace

std::unique_ptr<Transport> OpenReplayTransport(const LearnedPolicy& policy,
                                               const std::vector<std::string>& paths,
                                               const Description& description, std::ostream& out,
                                               const Context& context) {
  Schema schema = policy.schema();
  LoadConfig load_config = policy.load_config;
  // The controller does its own blanking, and needs no labels.
  load_config.description.blank_s.reset();
  load_config.description.label.clear();
  schema.labels.clear();
  if (description.action.empty()) {
    load_config.description.action.clear();
    schema.actions.clear();
  }
  const ExpectedSchema expected{schema, load_config};
  return std::make_unique<ReplayTransport>(LoadDataset(paths, description, context, &expected),
                                           std::ssize(policy.schema().actions), out);
}

}  // namespace kybern
