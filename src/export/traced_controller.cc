#include "export/traced_controller.h"

namespace kybern {

TracedController::TracedController(const ControllerProgram& controller)
    : variables(controller.program.variables()) {
  std::erase_if(variables, [](const Variable& variable) {
    return variable.kind == Variable::Kind::kTemporary ||
           variable.kind == Variable::Kind::kArgument;
  });
  const auto trace = [&](std::initializer_list<Procedure> procedures) {
    Tracer tracer(controller.program);
    for (const Procedure& procedure : procedures) procedure.Trace(tracer);
    return tracer.GetAssignments();
  };
  restart = trace({controller.restart});
  sample = trace({controller.add_delivered, controller.add_sample});
  step = trace({controller.resolve, controller.record, controller.observe,
                controller.act.value_or({}), controller.decide});
}

}  // namespace kybern
