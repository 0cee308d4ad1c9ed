// Joins the stages of an import: read the program, check it, read its parameters, lower it.
#include "formats/paddle/import.h"

#include "formats/paddle/interpreter.h"
#include "formats/paddle/readers.h"

namespace skiff::paddle {
namespace {

Network import_program(ProgramDesc program, const Parameters& parameters) {
  // What is wrong with the program comes first: other parameters would not help.
  check_operators(program);
  read_parameters(program, parameters);
  return lower(program);
}

}  // namespace

Network import_protobuf(Bytes program, const Parameters& parameters) {
  return import_program(read_protobuf(program), parameters);
}

Network import_json(Bytes program, const Parameters& parameters) {
  return import_program(read_json(program), parameters);
}

}  // namespace skiff::paddle
