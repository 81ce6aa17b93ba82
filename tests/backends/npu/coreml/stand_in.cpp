// An Objective-C runtime with just enough of Foundation and Core ML. It shares no declaration with the backend, counts
// references as Apple's does, and stops at a message to a freed object or of the wrong class. Beside link.h's variables
// it reads STAND_IN_LACKS: "functions", "engine", "plan", or an op that its Neural Engine leaves to the CPU.
// A fault's code is one of the Fault below.
#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "tests/backends/npu/stand_in/link.h"

// NOLINTNEXTLINE(readability-identifier-naming, bugprone-reserved-identifier)
STAND_IN_EXPORT const char _NSConcreteStackBlock[256] = {};

namespace {

namespace fs = std::filesystem;
using stand_in::require;

enum Fault { kPlain = 1, kNoMemory = 2, kEngineFails = 3, kException = 4 };

// Of any class. A class is one whose `type` starts with a plus.
struct Object {
  std::string type;
  std::string text;
  std::intptr_t number = 0;
  std::vector<Object*> items;  // retained; a dictionary has keys and values in turn
  char* data = nullptr;
  int references = 1;
};

// Every argument of these methods travels in an integer register.
union Word {
  Object* object = nullptr;
  std::intptr_t number;
  const char* text;
  char* data;
  Object** objects;
};

struct Block {
  const void* type;
  int flags, reserved;
  void (*invoke)(const Block*, Object*, Object*);
  const std::size_t* descriptor;
};

struct World {
  ~World() {
    if (!live.empty() || !pools.empty()) stand_in::note("leak");
  }

  std::map<std::string, Object> classes;
  std::set<Object*> live;
  std::vector<std::vector<Object*>> pools;
} world;

Object* checked(Object* object, std::string_view type = {}) {
  require(world.live.contains(object), "an object is null, or was freed");
  require(type.empty() || object->type == type, "an object is of the wrong class");
  return object;
}

Object* retain(Object* object) {
  ++checked(object)->references;
  return object;
}

void release(Object* object) {
  if (--checked(object)->references > 0) return;
  for (Object* item : object->items) release(item);
  world.live.erase(object);
  delete object;
}

Object* autorelease(Object* object) {
  require(!world.pools.empty(), "there is no autorelease pool");
  return object == nullptr ? nullptr : world.pools.back().emplace_back(checked(object));
}

Object* allocate(const std::string& type) { return *world.live.insert(new Object{type}).first; }

Object* hold(Object* object, const std::vector<Object*>& items) {
  for (Object* item : items) object->items.push_back(retain(item));
  return object;
}

Object* make(const char* type, std::string text, std::intptr_t number = 0, const std::vector<Object*>& items = {}) {
  Object* object = autorelease(hold(allocate(type), items));
  object->text = std::move(text);
  object->number = number;
  return object;
}

Object* look_up(const Object* dictionary, const std::string& key) {
  for (std::size_t i = 0; i < dictionary->items.size(); i += 2) {
    if (dictionary->items[i]->text == key) return dictionary->items[i + 1];
  }
  return nullptr;
}

bool lacks(std::string_view what) { return stand_in::setting("STAND_IN_LACKS") == what; }

Object* make_error(int fault) {
  std::vector<Object*> details;
  if (fault != kPlain) {
    Object* cause = fault == kNoMemory ? make("NSError", "NSPOSIXErrorDomain", 12, {make("NSDictionary", "")})
                                       : make("NSError", "com.apple.appleneuralengine", 8, {make("NSDictionary", "")});
    details = {make("NSString", "NSUnderlyingError"), cause};
  }
  return make("NSError", "com.apple.CoreML", 0, {make("NSDictionary", "", 0, details)});
}

// Its shape, as words, and its bytes.
stand_in::Parts contents(const Object* tensor) {
  const std::vector<Object*>&shape = tensor->items[0]->items, &strides = tensor->items[1]->items;
  std::string lengths, bytes;
  require(strides.back()->number == 1, "a tensor's rows are not dense");
  const std::intptr_t row = shape.back()->number, pitch = strides.at(shape.size() - 2)->number;
  std::intptr_t rows = 1;
  for (std::size_t axis = shape.size() - 1; axis-- > 0; rows *= shape[axis]->number)
    require(strides.at(axis)->number == rows * pitch, "a tensor's rows are not evenly spaced");
  for (const Object* length : shape) lengths += std::to_string(length->number) + " ";
  for (std::intptr_t r = 0; r < rows; ++r) bytes.append(tensor->data + r * pitch * 2, row * 2);
  return {lengths, bytes};
}

// Like the Neural Engine's, each row takes a multiple of 64 bytes, with some to spare.
Object* padded_tensor(const std::string& lengths, const std::string& bytes) {
  std::vector<Object*> shape;
  std::istringstream words(lengths);
  for (std::intptr_t length = 0; words >> length;) shape.push_back(make("NSNumber", "", length));
  const std::size_t row = shape.back()->number * 2, pitch = (row / 64 + 1) * 64;
  std::vector<Object*> strides{make("NSNumber", "", 1)};
  for (std::intptr_t axis = shape.size() - 1, stride = pitch / 2; axis > 0; stride *= shape[--axis]->number) {
    strides.insert(strides.begin(), make("NSNumber", "", stride));
  }
  std::string storage;
  for (std::size_t at = 0; at < bytes.size(); at += row) storage.append(bytes, at, row).append(pitch - row, '\xff');
  Object* tensor =
      make("MLMultiArray", storage, 65552, {make("NSArray", "", 0, shape), make("NSArray", "", 0, strides)});
  tensor->data = tensor->text.data();
  return tensor;
}

// It calls a copy, as a method that keeps a block does.
Word call_block(Word word, Object* first) {
  const auto* block = reinterpret_cast<const Block*>(word.data);
  require(block->type == _NSConcreteStackBlock && block->flags == 0, "a block is not one from the stack");
  const std::string copy(word.data, block->descriptor[1]);
  block->invoke(reinterpret_cast<const Block*>(copy.data()), first, nullptr);
  return {};
}

// Its tensors start as NaN, so a position that was neither written nor cleared shows.
Object* new_state(Object* model) {
  stand_in::note("newState");
  const stand_in::Parts reply = stand_in::evaluate({model->text, model->items.at(0)->text});
  std::vector<Object*> tensors;
  for (std::size_t i = 0; i < reply.size(); i += 3)
    tensors.insert(tensors.end(), {make("NSString", reply[i]), padded_tensor(reply[i + 1], reply[i + 2])});
  return hold(allocate("MLState"), {make("NSDictionary", "", 0, tensors), model});
}

Object* make_plan(const Object* configuration) {
  if (lacks("plan")) return nullptr;
  std::vector<Object*> operations;
  for (const char* name : {"const", "conv", "softmax", "softmax"})
    operations.push_back(make("MLModelStructureProgramOperation", name));
  Object* part = make("NSArray", "", 0, operations);
  for (const char* type : {"MLModelStructureProgramBlock", "MLModelStructureProgramFunction"})
    part = make(type, "", 0, {part});
  part = make("NSDictionary", "", 0, {configuration->items.at(0), part});
  for (const char* type : {"MLModelStructureProgram", "MLModelStructure", "MLComputePlan"})
    part = make(type, "", 0, {part});
  return part;
}

// Every other output passes over the buffer that was offered for it.
Object* predict(const Object* model, const Object* features, const Object* options, const Object* state = nullptr) {
  stand_in::Parts request{model->text, model->items.at(0)->text};
  std::vector<Object*> inputs = features->items[0]->items;
  if (state != nullptr) {
    require(state->items[1] == model, "a state belongs to another model");
    std::ranges::copy(state->items[0]->items, std::back_inserter(inputs));
  }
  for (std::size_t i = 0; i < inputs.size(); i += 2) {
    request.push_back(inputs[i]->text);
    for (std::string& part : contents(checked(inputs[i + 1], "MLMultiArray"))) request.push_back(std::move(part));
  }
  const stand_in::Parts reply = stand_in::evaluate(request);
  std::vector<Object*> outputs;
  static bool takes_offer = false;
  for (std::size_t i = 0; i < reply.size(); i += 3) {
    Object* offered = checked(look_up(options->items.at(0), reply[i]), "MLMultiArray");
    require(contents(offered)[0] == reply[i + 1], "a backing has another shape than its output");
    takes_offer = !takes_offer;
    if (takes_offer) reply[i + 2].copy(offered->data, reply[i + 2].size());
    outputs.push_back(make("NSString", reply[i]));
    outputs.push_back(takes_offer ? offered : padded_tensor(reply[i + 1], reply[i + 2]));
  }
  return make("MLDictionaryFeatureProvider", "", 0, {make("NSDictionary", "", 0, outputs)});
}

// As Core ML does, it leaves the result in a place that will not last.
Object* compile(const fs::path& package) {
  require(package.extension() == ".mlpackage", "only a package can be compiled");
  const fs::path compiled =
      package.parent_path().parent_path() / ("compiled-" + std::to_string(getpid()) + ".mlmodelc");
  fs::copy(package, compiled, fs::copy_options::recursive);
  return make("NSURL", compiled);
}

Word foundation(const std::string& call, Object* self, const Word* in) {
  if (call == "+NSString stringWithUTF8String:") return {make("NSString", in[0].text)};
  if (call == "NSString UTF8String") return {.text = self->text.c_str()};
  if (call == "+NSNumber numberWithLongLong:") return {make("NSNumber", "", in[0].number)};
  if (call == "NSNumber longLongValue" || call == "NSError code") return {.number = self->number};
  if (call == "+NSArray arrayWithObjects:count:") {
    return {make("NSArray", "", 0, {in[0].objects, in[0].objects + in[1].number})};
  }
  if (call == "NSArray count") return {.number = std::ssize(self->items)};
  if (call == "NSArray objectAtIndex:") return {self->items.at(in[0].number)};
  if (call == "+NSDictionary dictionaryWithObjects:forKeys:count:") {
    Object* dictionary = make("NSDictionary", "");
    for (int i = 0; i < in[2].number; ++i) hold(dictionary, {checked(in[1].objects[i], "NSString"), in[0].objects[i]});
    return {dictionary};
  }
  if (call == "NSDictionary objectForKey:") return {look_up(self, checked(in[0].object, "NSString")->text)};
  if (call == "+NSURL fileURLWithPath:") return {make("NSURL", checked(in[0].object, "NSString")->text)};
  if (call == "NSURL path" || call == "NSError domain") return {make("NSString", self->text)};
  if (call == "NSError localizedDescription") return {make("NSString", "It failed.\nThat is all.")};
  if (call == "NSError userInfo") return {self->items[0]};
  if (call == "+NSProcessInfo processInfo") return {make("NSProcessInfo", "")};
  if (call == "NSProcessInfo operatingSystemVersionString") return {make("NSString", "Version 15.0")};
  require(call.ends_with(" isKindOfClass:"), "no such method: " + call);
  return {.number = in[0].object->type == "+" + self->type};
}

Word compute_plan(const std::string& call, Object* self, const Word* in) {
  if (call == "+MLComputePlan loadContentsOfURL:configuration:completionHandler:") {
    require(fs::exists(checked(in[0].object, "NSURL")->text), "only a compiled model has a plan");
    return call_block(in[2], make_plan(checked(in[1].object, "MLModelConfiguration")));
  }
  if (call == "MLComputePlan computeDeviceUsageForMLProgramOperation:") {
    const std::string& name = checked(in[0].object, "MLModelStructureProgramOperation")->text;
    Object* device = make(lacks(name) ? "MLCPUComputeDevice" : "MLNeuralEngineComputeDevice", "");
    return {name == "const" ? nullptr : make("MLComputePlanDeviceUsage", "", 0, {device})};
  }
  if (call == "MLModelStructureProgramOperation operatorName") return {make("NSString", self->text)};
  for (const char* part :
       {"MLComputePlan modelStructure", "MLModelStructure program", "MLModelStructureProgram functions",
        "MLModelStructureProgramFunction block", "MLModelStructureProgramBlock operations",
        "MLComputePlanDeviceUsage preferredComputeDevice"}) {
    if (call == part) return {self->items[0]};
  }
  return foundation(call, self, in);
}

Word core_ml(const std::string& call, Object* self, const Word* in) {
  if (call == "+MLModel availableComputeDevices") {
    Object* other = make(lacks("engine") ? "MLGPUComputeDevice" : "MLNeuralEngineComputeDevice", "");
    return {make("NSArray", "", 0, {make("MLCPUComputeDevice", ""), other})};
  }
  if (call == "MLNeuralEngineComputeDevice totalCoreCount") return {.number = 16};
  if (call == "+MLModel compileModelAtURL:error:") return {compile(checked(in[0].object, "NSURL")->text)};
  if (call == "+MLModel modelWithContentsOfURL:configuration:error:") {
    const fs::path path = checked(in[0].object, "NSURL")->text;
    require(path.extension() == ".mlmodelc", "only a compiled model can be loaded");
    require(checked(in[1].object, "MLModelConfiguration")->number == 3, "the model is not for the Neural Engine");
    if (fs::exists(path / "Manifest.json")) return {make("MLModel", path, 0, in[1].object->items)};
    *in[2].objects = make_error(kPlain);
    return {};
  }
  if (call == "MLModel predictionFromFeatures:options:error:") {
    return {predict(self, checked(in[0].object, "MLDictionaryFeatureProvider"),
                    checked(in[1].object, "MLPredictionOptions"))};
  }
  if (call == "MLModel newState") return {new_state(self)};
  if (call == "MLModel predictionFromFeatures:usingState:options:error:") {
    return {predict(self, checked(in[0].object, "MLDictionaryFeatureProvider"),
                    checked(in[2].object, "MLPredictionOptions"), checked(in[1].object, "MLState"))};
  }
  if (call == "MLState getMultiArrayForStateNamed:handler:")
    return call_block(in[1], checked(look_up(self->items[0], checked(in[0].object, "NSString")->text)));
  if (call == "MLModelConfiguration init" || call == "MLPredictionOptions init") return {self};
  if (call == "MLModelConfiguration setComputeUnits:") return {.number = self->number = in[0].number};
  if (call == "MLModelConfiguration setFunctionName:") return {hold(self, {checked(in[0].object, "NSString")})};
  if (call == "MLPredictionOptions setOutputBackings:" ||
      call == "MLDictionaryFeatureProvider initWithDictionary:error:") {
    return {hold(self, {checked(in[0].object, "NSDictionary")})};
  }
  if (call == "MLDictionaryFeatureProvider featureValueForName:") {
    return {make("MLFeatureValue", "", 0, {look_up(self->items[0], checked(in[0].object, "NSString")->text)})};
  }
  if (call == "MLMultiArray initWithDataPointer:shape:dataType:strides:deallocator:error:") {
    require(in[2].number == 65552 && in[4].object == nullptr, "a tensor is not of borrowed halves");
    self->data = in[0].data;
    self->number = in[2].number;
    return {hold(self, {checked(in[1].object, "NSArray"), checked(in[3].object, "NSArray")})};
  }
  if (call == "MLMultiArray dataPointer") return {.data = self->data};
  if (call == "MLMultiArray dataType") return {.number = self->number};
  if (call == "MLFeatureValue multiArrayValue" || call == "MLMultiArray shape") return {self->items[0]};
  if (call == "MLMultiArray strides") return {self->items[1]};
  return compute_plan(call, self, in);
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
STAND_IN_EXPORT Object* objc_getClass(const char* name) {
  return &world.classes.try_emplace(name, Object{std::string("+") + name}).first->second;
}

STAND_IN_EXPORT const char* sel_registerName(const char* name) { return name; }
STAND_IN_EXPORT bool class_respondsToSelector(Object* /*type*/, const char* /*name*/) { return !lacks("functions"); }
STAND_IN_EXPORT Object* objc_alloc(Object* type) { return allocate(type->type.substr(1)); }
STAND_IN_EXPORT Object* objc_retain(Object* object) { return retain(object); }
STAND_IN_EXPORT void objc_release(Object* object) { release(object); }
STAND_IN_EXPORT Object* objc_autorelease(Object* object) { return autorelease(object); }

STAND_IN_EXPORT std::size_t objc_autoreleasePoolPush() {
  world.pools.emplace_back();
  return world.pools.size();
}

STAND_IN_EXPORT void objc_autoreleasePoolPop(std::size_t depth) {
  require(depth == world.pools.size(), "pools are popped out of order");
  for (Object* object : world.pools.back()) release(object);
  world.pools.pop_back();
}

STAND_IN_EXPORT Word objc_msgSend(Object* self, const char* selector, Word a, Word b, Word c, Word d, Word e, Word f) {
  if (self == nullptr) return {};
  if (!self->type.starts_with('+')) checked(self);
  const Word in[] = {a, b, c, d, e, f};
  const std::string_view name = selector;
  if (const int fault = name.ends_with("error:") ? stand_in::note(selector) : 0) {
    if (name.starts_with("init")) release(self);
    if (fault == kException) throw Object{"NSException"};
    *in[std::ranges::count(name, ':') - 1].objects = make_error(fault);
    return {};
  }
  return core_ml(self->type + " " + selector, self, in);
}
// NOLINTEND(readability-identifier-naming)
