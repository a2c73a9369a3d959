#include <map>

#include "api/command_result.h"
#include "bindings.h"
#include "core/kyb_file.h"
#include "data/assembly/load.h"
#include "data/schema_json.h"

namespace kybern {

KYBERN_JSON_FIELDS(Episode, individual, source, start_s, samples, actions, inputs, labels, rewards,
                   ending)
KYBERN_JSON_FIELDS(Individual, name, covariates)
KYBERN_JSON_FIELDS(Dataset, schema, KYBERN_KEY(remembered, load_config), individuals, episodes)

namespace python {
namespace {

Data LoadFiles(const std::vector<std::string>& paths, const Model* model, const Arguments& a) {
  return model != nullptr ? Data::Load(*model, paths, a.description, a.context)
                          : Data::Load(paths, a.description, a.context);
}

Data AssembleRecordings(std::vector<Recording> recordings, const Model* model, const Arguments& a) {
  std::optional<ExpectedSchema> expected;
  if (model != nullptr)
    expected.emplace(ExpectedSchema{model->fitted().schema(), model->fitted().load_config});
  return Data(RunWithThreads(a.context, [&] {
    return std::make_shared<Dataset>(AssembleDataset(std::move(recordings), a.description,
                                                     a.context, expected ? &*expected : nullptr));
  }));
}

Data SelectEpisodes(const Data& data, const std::vector<Index>& episodes) {
  const Dataset& all = data.dataset();
  auto subset = std::make_shared<Dataset>(Dataset{all.schema, all.load_config, {}, {}});
  std::map<Index, Index> indices;
  for (const Index i : episodes) {
    Episode& episode = subset->episodes.emplace_back(all.episodes.at(i));
    const auto [entry, is_new] = indices.try_emplace(episode.individual, indices.size());
    if (is_new) subset->individuals.push_back(all.individuals[episode.individual]);
    episode.individual = entry->second;
  }
  return Data(subset);
}

auto ListEpisodes(const Data& data) {
  constexpr const char* kEndings[] = {"time_out", "terminated", "gap"};
  std::vector<std::tuple<std::string, std::string, double, Index, std::string>> rows;
  for (const Episode& episode : data.dataset().episodes) {
    rows.emplace_back(data.dataset().individuals[episode.individual].name, episode.source,
                      episode.start_s, episode.step_count(),
                      kEndings[static_cast<int>(episode.ending)]);
  }
  return rows;
}

// Whether `data` has the units, offsets, action levels and rate of `model`. Names may differ.
bool IsSchemaCompatible(const Data& data, const Model& model) {
  const Schema& actual = data.dataset().schema;
  const Schema& expected = model.fitted().schema();
  const auto is_equal = [](const auto& a, const auto& b, auto field) {
    return std::ranges::equal(a, b, {}, field, field);
  };
  return is_equal(actual.observations, expected.observations, &Quantity::unit) &&
         is_equal(actual.observations, expected.observations, &Quantity::offset) &&
         is_equal(actual.inputs, expected.inputs, &Quantity::offset) &&
         is_equal(actual.inputs, expected.inputs, &Quantity::unit) &&
         is_equal(actual.actions, expected.actions, &ActionSpec::unit) &&
         is_equal(actual.actions, expected.actions, &ActionSpec::levels) &&
         is_equal(actual.actions, expected.actions, &ActionSpec::level_names) &&
         actual.rate_hz == expected.rate_hz;
}

}  // namespace

void BindData(nb::module_& module) {
  nb::class_<Data>(module, "Data")
      .def("list_episodes", ListEpisodes)
      .def("select_episodes", SelectEpisodes)
      .def("encode", [](const Data& data) { return ToBytes(EncodeKyb("data", data.dataset())); })
      .def_static("decode", [](const nb::bytes& bytes) {
        auto dataset = std::make_shared<Dataset>();
        DecodeKyb({bytes.c_str(), bytes.size()}, "the pickle", "data",
                  [&](const Json& json) { json.get_to(*dataset); });
        return Data(dataset);
      });
  module.def("is_schema_compatible", IsSchemaCompatible);
  module.def("load", LoadFiles, nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
  module.def("assemble", AssembleRecordings, nb::arg(), nb::arg().none(), nb::arg(), WithoutGil());
}

}  // namespace python
}  // namespace kybern
