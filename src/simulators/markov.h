#pragma once

#include <span>

#include "simulators/simulator.h"

namespace kybern {

// A simulator with a low-dimensional Markov state, one discrete action and one sample per step.
class MarkovSimulator : public Simulator {
 public:
  using State = std::vector<double>;
  using Hidden = std::span<const double>;
  struct Outcome {
    double reward;
    bool terminal;
  };

  virtual State Start(Random& random) const = 0;
  virtual Outcome Advance(Hidden hidden, int action, Random& random, State& state) const = 0;
  // Returns the observation of `channel`. `gain` is the multiplicative measurement noise.
  virtual double Observe(const State& state, Index channel, double gain) const {
    return gain * state[channel];
  }

  std::unique_ptr<SimulatorEnvironment> Open(std::vector<SeededInstance> instances) const final;

 protected:
  MarkovSimulator(const SimulatorChoice& choice, int actions, double step_s, Index steps);

  bool slides_variant_;

 private:
  friend class MarkovBatch;

  double observation_noise_;
};

class MarkovBatch : public SimulatorEnvironment {
 public:
  MarkovBatch(const MarkovSimulator& simulator, std::vector<SeededInstance> instances);

  void Reset(Index batch_index) override;
  void Step(ConstView actions) override;
  Index GetStateSize(Index batch_index) const override { return std::ssize(states_[batch_index]); }
  void SetState(Index batch_index, MarkovSimulator::State state) override;
  const MarkovSimulator::State& state(Index batch_index) const { return states_[batch_index]; }

 private:
  void UpdateObservation(Index batch_index);

  const MarkovSimulator& simulator_;
  std::vector<SeededInstance> instances_;
  std::vector<MarkovSimulator::State> states_;
};

}  // namespace kybern
