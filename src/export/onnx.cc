// The field numbers are those of onnx.proto, and each is named beside its use.
#include "export/onnx.h"

#include <format>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "control/transport/signal_columns.h"
#include "core/serial.h"

namespace kybern {
namespace {

using protozero::pbf_writer;
using OnnxNames = std::vector<std::string>;

constexpr int kOnnxInt64 = 7;
constexpr Index kDynamicLength = -1;

int GetOnnxType(Precision precision) {
  return precision == Precision::kBool ? 9 : precision == Precision::kFloat ? 1 : 11;
}

const char* GetOnnxOperator(Opcode opcode) {
  static const std::map<Opcode, const char*> names = {
      {Opcode::kAdd, "Add"},      {Opcode::kSubtract, "Sub"}, {Opcode::kMultiply, "Mul"},
      {Opcode::kDivide, "Div"},   {Opcode::kLess, "Less"},    {Opcode::kEqual, "Equal"},
      {Opcode::kAnd, "And"},      {Opcode::kOr, "Or"},        {Opcode::kNot, "Not"},
      {Opcode::kSelect, "Where"}, {Opcode::kAbs, "Abs"},      {Opcode::kSqrt, "Sqrt"},
      {Opcode::kLog, "Log"},      {Opcode::kFloor, "Floor"},  {Opcode::kCos, "Cos"},
      {Opcode::kSin, "Sin"}};
  return names.at(opcode);
}

std::string EncodeAttribute(const char* name, std::int64_t value) {
  std::string bytes;
  pbf_writer attribute(bytes);
  attribute.add_string(/*name*/ 1, name);
  attribute.add_int64(/*i*/ 3, value);
  attribute.add_enum(/*type*/ 20, /*INT*/ 2);
  return bytes;
}

class OnnxGraph {
 public:
  explicit OnnxGraph(std::string name) : name_(std::move(name)) {
    pbf_writer(bytes_).add_string(/*name*/ 2, name_);
  }

  // The tensor that each of the program's variables and arguments now stands for.
  std::map<std::string, std::string> bindings;

  const std::string& bytes() const { return bytes_; }
  std::string MakeUniqueName() { return std::format("{}_{}", name_, count_++); }

  std::string AddInput(std::string name, Precision precision, const std::vector<Index>& shape) {
    AddValueInfo(/*input*/ 11, name, precision, shape);
    return name;
  }

  void AddOutput(const std::string& name, const std::string& value, Precision precision,
                 Index size) {
    AddNode("Identity", {value}, {name}, {});
    AddValueInfo(/*output*/ 12, name, precision, {size});
  }

  void AddNode(const char* operation, const OnnxNames& inputs, const OnnxNames& outputs,
               const std::vector<std::string>& attributes) {
    pbf_writer graph(bytes_);
    pbf_writer node(graph, /*node*/ 1);
    for (const std::string& input : inputs) node.add_string(/*input*/ 1, input);
    for (const std::string& output : outputs) node.add_string(/*output*/ 2, output);
    node.add_string(/*name*/ 3, outputs.front());
    node.add_string(/*op_type*/ 4, operation);
    for (const std::string& attribute : attributes) node.add_message(/*attribute*/ 5, attribute);
  }

  std::string Cast(const std::string& value, Precision precision) {
    return Apply("Cast", {value}, {EncodeAttribute("to", GetOnnxType(precision))});
  }
  std::string Concat(const OnnxNames& parts) {
    return Apply("Concat", parts, {EncodeAttribute("axis", 0)});
  }
  std::string Slice(const std::string& value, double first, double count) {
    return Apply("Slice", {value, AddConstant(kOnnxInt64, {first}, {1}),
                           AddConstant(kOnnxInt64, {first + count}, {1})});
  }

  void Run(const std::vector<Assignment>& assignments) {
    translated_.clear();
    auto after = bindings;
    for (const auto& [variable, value] : assignments) {
      const std::string& name = variable.name;
      after[name] = Translate(*value.node());
      if (variable.kind != Variable::Kind::kState && variable.size > 1)
        after[name] = Concat({after[name], Slice(bindings.at(name), 0, variable.size - 1)});
    }
    bindings = std::move(after);
  }

 private:
  void AddValueInfo(protozero::pbf_tag_type field, const std::string& name, Precision precision,
                    const std::vector<Index>& shape) {
    pbf_writer graph(bytes_);
    pbf_writer value(graph, field);
    value.add_string(/*name*/ 1, name);
    pbf_writer type(value, /*type*/ 2);
    pbf_writer tensor(type, /*tensor_type*/ 1);
    tensor.add_int32(/*elem_type*/ 1, GetOnnxType(precision));
    pbf_writer dimensions(tensor, /*shape*/ 2);
    for (const Index length : shape) {
      pbf_writer dimension(dimensions, /*dim*/ 1);
      if (length == kDynamicLength) {
        dimension.add_string(/*dim_param*/ 2, "samples_in_step");
      } else {
        dimension.add_int64(/*dim_value*/ 1, length);
      }
    }
  }

  std::string Apply(const char* operation, const OnnxNames& inputs,
                    const std::vector<std::string>& attributes = {}) {
    std::string output = MakeUniqueName();
    AddNode(operation, inputs, {output}, attributes);
    return output;
  }

  std::string AddConstant(int type, const std::vector<double>& numbers,
                          const std::vector<Index>& shape) {
    std::string raw;
    const auto append = [&](auto number) {
      raw.append(reinterpret_cast<const char*>(&number), sizeof number);
    };
    for (const double number : numbers) {
      if (type == kOnnxInt64) append(static_cast<std::int64_t>(number));
      if (type == GetOnnxType(Precision::kFloat)) append(static_cast<float>(number));
      if (type == GetOnnxType(Precision::kDouble)) append(number);
    }
    std::string name = MakeUniqueName();
    pbf_writer graph(bytes_);
    pbf_writer tensor(graph, /*initializer*/ 5);
    for (const Index length : shape) tensor.add_int64(/*dims*/ 1, length);
    tensor.add_int32(/*data_type*/ 2, type);
    tensor.add_string(/*name*/ 8, name);
    tensor.add_bytes(/*raw_data*/ 9, raw);
    return name;
  }

  const std::string& Translate(const ExpressionNode& node) {
    if (!translated_.contains(&node)) translated_.emplace(&node, TranslateNode(node));
    return translated_.at(&node);
  }

  std::string TranslateNode(const ExpressionNode& node) {
    OnnxNames operands;
    for (const auto& operand : node.operands) operands.push_back(Translate(*operand));
    switch (node.opcode) {
      case Opcode::kConstant:
        return AddConstant(GetOnnxType(node.precision), node.numbers, {node.size});
      case Opcode::kArgument:
      case Opcode::kVariable:
        return bindings.at(node.name);
      case Opcode::kCast:
        return Cast(operands[0], node.precision);
      case Opcode::kGather:
        return Apply("Gather", {operands[0], AddConstant(kOnnxInt64, node.numbers, {node.size})});
      case Opcode::kConcatenate:
        return Concat(operands);
      case Opcode::kMatMul:
        return Apply("MatMul", {operands[0], AddConstant(GetOnnxType(node.precision), node.numbers,
                                                         {node.operands[0]->size, node.size})});
      default:
        return Apply(GetOnnxOperator(node.opcode), operands);
    }
  }

  std::string name_;
  std::string bytes_;
  Index count_ = 0;
  std::map<const ExpressionNode*, std::string> translated_;
};

// Runs the program's `sample` on each row of the inputs `samples` and `delivered`.
void ScanSamples(const TracedController& program, Index columns, Index actions, OnnxGraph& graph) {
  OnnxGraph body("sample");
  body.bindings = graph.bindings;
  OnnxNames inputs;
  OnnxNames outputs;
  for (const auto& [variable, value] : program.sample) {
    body.bindings[variable.name] =
        body.AddInput(body.MakeUniqueName(), value.node()->precision, {value.size()});
    inputs.push_back(graph.bindings[variable.name]);
    outputs.push_back(graph.bindings[variable.name] = graph.MakeUniqueName());
  }
  body.bindings["sample"] = body.AddInput(body.MakeUniqueName(), Precision::kFloat, {columns});
  body.bindings["delivered"] = body.AddInput(body.MakeUniqueName(), Precision::kFloat, {actions});
  inputs.insert(inputs.end(), {"samples", "delivered"});
  body.Run(program.sample);
  for (const auto& [variable, value] : program.sample)
    body.AddOutput(body.MakeUniqueName(), body.bindings[variable.name], value.node()->precision,
                   value.size());

  std::string bytes;
  pbf_writer attribute(bytes);
  attribute.add_string(/*name*/ 1, "body");
  attribute.add_message(/*g*/ 6, body.bytes());
  attribute.add_enum(/*type*/ 20, /*GRAPH*/ 5);
  graph.AddNode("Scan", inputs, outputs, {bytes, EncodeAttribute("num_scan_inputs", 2)});
}

std::string EncodeStepGraph(const TracedController& program, Index columns, Index actions) {
  Index state_size = 0;
  for (const Variable& variable : program.variables) state_size += variable.size;
  OnnxGraph graph("step");
  graph.AddInput("samples", Precision::kFloat, {kDynamicLength, columns});
  graph.AddInput("delivered", Precision::kFloat, {kDynamicLength, actions});
  graph.bindings["restart"] = graph.AddInput("restart", Precision::kFloat, {1});
  graph.AddInput("state", Precision::kDouble, {state_size});
  Index first = 0;
  for (const Variable& variable : program.variables)
    graph.bindings[variable.name] =
        graph.Cast(graph.Slice("state", std::exchange(first, first + variable.size), variable.size),
                   GetPrecision(variable));

  graph.Run(program.restart);
  ScanSamples(program, columns, actions, graph);
  graph.Run(program.step);

  OnnxNames parts;
  for (const Variable& variable : program.variables)
    parts.push_back(graph.Cast(graph.bindings[variable.name], Precision::kDouble));
  graph.AddOutput("actions", graph.bindings["actions"], Precision::kFloat, actions);
  graph.AddOutput("reason", graph.bindings["reason"], Precision::kFloat, 1);
  graph.AddOutput("next_state", graph.Concat(parts), Precision::kDouble, state_size);
  return graph.bytes();
}

}  // namespace

std::string GenerateOnnxModel(const TracedController& program, const Schema& schema) {
  Json metadata = {{"rate_hz", schema.rate_hz}, {"samples_per_step", schema.samples_per_step()}};
  for (const Quantity& column : GetSampleColumns(schema)) {
    metadata["columns"].push_back(column.name);
    metadata["units"].push_back(column.unit);
    metadata["offsets"].push_back(column.offset);
  }
  for (const ActionSpec& action : schema.actions) metadata["actions"].push_back(action.name);

  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(/*ir_version*/ 1, 8);
  model.add_string(/*producer_name*/ 2, "kybern");
  model.add_string(/*producer_version*/ 3, KYBERN_VERSION);
  model.add_message(/*graph*/ 7,
                    EncodeStepGraph(program, metadata["columns"].size(), schema.actions.size()));
  pbf_writer(model, /*opset_import*/ 8).add_int64(/*version*/ 2, 17);
  for (const auto& item : metadata.items()) {
    pbf_writer entry(model, /*metadata_props*/ 14);
    entry.add_string(/*key*/ 1, item.key());
    entry.add_string(/*value*/ 2, SerializeJson(item.value()));
  }
  return bytes;
}

}  // namespace kybern
