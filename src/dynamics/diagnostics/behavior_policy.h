#pragma once

#include <vector>

#include "features/feature_extractor.h"

namespace kybern {

// Returns, per observation channel, the behavior policy's feedback: the partial correlation between
// the channel and the next `action`, given past actions and inputs. Zero where not significant.
std::vector<double> ComputeFeedbackCorrelations(const Dataset& dataset,
                                                const FeatureExtractor& extractor, Index action);

// Whether `action` resembles a random walk, with a small independent increment at most steps.
// Piecewise-constant, i.i.d. and smooth scheduled actions do not.
bool IsRandomWalk(const Dataset& dataset, Index action);

}  // namespace kybern
