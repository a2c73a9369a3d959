#pragma once

#include <functional>

#include "core/parallel.h"
#include "kybern/kybern.h"
#include "report/command_pages.h"

namespace kybern {

// The type-erased result behind a Report.
struct CommandResult {
  std::function<Json()> make_json;
  std::function<Document()> make_page;
};

template <class Result>
Report MakeReport(Document (*make_page)(const Result&), std::type_identity_t<Result> result) {
  const auto shared = std::make_shared<const Result>(std::move(result));
  return Report(std::make_shared<CommandResult>(
      [shared] { return Json(*shared); }, [shared, make_page] { return make_page(*shared); }));
}

// Returns `work()`, run on the context's threads.
template <class Work>
auto RunWithThreads(const Context& context, const Work& work) {
  std::optional<decltype(work())> result;
  RunInTaskArena(context.threads, [&] { result.emplace(work()); });
  return std::move(*result);
}

// Returns `work()`, run on the context's threads, as the content of a Model, Policy or Data.
template <class Work>
auto MakeShared(const Context& context, const Work& work) {
  return std::make_shared<const decltype(work())>(RunWithThreads(context, work));
}

template <class Result, class Work>
Report RunCommand(Document (*make_page)(const Result&), const Context& context, const Work& work) {
  return MakeReport(make_page, RunWithThreads(context, work));
}

}  // namespace kybern
