// Gives each kernel an entry that runs a row of threads, and describes the module to the runtime.
#include <llvm/Demangle/Demangle.h>
#include <llvm/Transforms/Utils/Cloning.h>

#include "lower.h"

namespace lower {
namespace {

struct Traits {
    uint64_t static_lds = 0, stack_bytes = 0;
    bool meets = false, prints = false;
};

// A kernel that meets, uses LDS or still calls functions needs a fibre for each lane. Any other is a plain loop.
Traits traits_of(Lowering& lowering, Function& kernel) {
    Traits traits;
    DenseSet<uint64_t> slots;
    bool has_calls = false;
    for (Instruction& at : instructions(kernel)) {
        if (auto* local = dyn_cast<AllocaInst>(&at))
            traits.stack_bytes +=
                local->getAllocationSize(kernel.getDataLayout()).value_or(TypeSize::getFixed(1 << 16));
        auto* call = dyn_cast<CallInst>(&at);
        if (!call) continue;
        Function* callee = call->getCalledFunction();
        has_calls |= !callee || !(callee->isDeclaration() || callee->hasFnAttribute(trusted));
        if (calls(call, "__ws_shared")) slots.insert(cast<ConstantInt>(call->getArgOperand(0))->getZExtValue());
        traits.meets |= calls(call, "__ws_hook_meet") || calls(call, "__ws_hook_shuffle");
        traits.prints |= calls(call, "printf");
    }
    for (uint64_t slot : slots) traits.static_lds += lowering.shared[slot].second;
    traits.meets |= has_calls || !slots.empty();
    traits.stack_bytes += kernel.getInstructionCount() * 4 + (has_calls ? 1 << 18 : 0);
    return traits;
}

// Replaces the library's questions with values that are fetched once, at `start`. An entry's loop supplies `x` and
// `thread`.
void answer_questions(Lowering& lowering, Function& function, Instruction* start, Value* lane, Value* x,
                      Value* thread) {
    IRBuilder<> builder(start);
    builder.SetCurrentDebugLocation({});
    std::map<uint64_t, Value*> ids{{ws::ThreadX, x}, {ws::Thread, thread}}, slots;
    for (Instruction* at : instructions_of(function)) {
        Value* answer = calls(at, "__ws_lane") ? lane : nullptr;
        if (calls(at, "__ws_id")) {
            Value*& id = ids[cast<ConstantInt>(at->getOperand(0))->getZExtValue()];
            answer = id = id ? id : lowering.call(builder, "__ws_hook_id", {lane, at->getOperand(0)});
        } else if (calls(at, "__ws_shared")) {
            uint64_t slot = cast<ConstantInt>(at->getOperand(0))->getZExtValue();
            if (!slots[slot])
                slots[slot] = builder.CreatePtrAdd(lowering.call(builder, "__ws_hook_lds", {lane}),
                                                   builder.getInt64(ws::slot_offset(slot)));
            answer = slots[slot];
        }
        if (answer) at->replaceAllUsesWith(answer), at->eraseFromParent();
    }
}

Function* make_entry(Lowering& lowering, Function& kernel, const Traits& traits) {
    LLVMContext& context = kernel.getContext();
    IRBuilder<> builder(context);
    auto* type = FunctionType::get(builder.getVoidTy(), {builder.getPtrTy(), builder.getInt64Ty()}, false);
    Function* entry =
        Function::Create(type, GlobalValue::ExternalLinkage, kernel.getName() + ".entry", lowering.module);
    entry->addFnAttrs(
        AttrBuilder(context, kernel.getAttributes().getFnAttrs()).removeAttribute(Attribute::AlwaysInline));
    auto block = [&] { return BasicBlock::Create(context, "", entry); };
    BasicBlock *head = block(), *body = block(), *end = block();
    Value* lane = entry->getArg(0);

    builder.SetInsertPoint(head);
    SmallVector<Value*> arguments;
    for (Argument& parameter : kernel.args()) {
        Value* address = lowering.call(builder, "__ws_hook_argument", {lane, builder.getInt32(parameter.getArgNo())});
        arguments.push_back(
            parameter.hasByRefAttr() ? address : builder.CreateAlignedLoad(parameter.getType(), address, Align(1)));
    }
    Value* first_x = lowering.call(builder, "__ws_hook_id", {lane, builder.getInt32(ws::ThreadX)});
    Value* first_thread = lowering.call(builder, "__ws_hook_id", {lane, builder.getInt32(ws::Thread)});
    Value* count = builder.CreateTrunc(entry->getArg(1), builder.getInt32Ty());
    Instruction* start = builder.CreateBr(body);

    builder.SetInsertPoint(body);
    PHINode* step = builder.CreatePHI(builder.getInt32Ty(), 2);
    Value *x = builder.CreateNUWAdd(first_x, step), *thread = builder.CreateNUWAdd(first_thread, step);
    if (lowering.options.checks && !traits.meets) lowering.call(builder, "__ws_hook_set_thread", {lane, x, thread});
    CallInst* call = builder.CreateCall(&kernel, arguments);
    Value* next = builder.CreateNUWAdd(step, builder.getInt32(1));
    builder.CreateCondBr(traits.meets ? builder.getFalse() : builder.CreateICmpULT(next, count), body, end);
    step->addIncoming(builder.getInt32(0), head);
    step->addIncoming(next, body);
    builder.SetInsertPoint(end);
    builder.CreateRetVoid();

    InlineFunctionInfo inlined;
    InlineFunction(*call, inlined);
    answer_questions(lowering, *entry, start, lane, x, thread);
    return entry;
}

std::string signature_of(Function& kernel) {
    std::string signature;
    for (Argument& parameter : kernel.args()) {
        Type* type = parameter.hasByRefAttr() ? parameter.getParamByRefType() : parameter.getType();
        char kind = type->isPointerTy() ? 'p' : type->isIntegerTy() ? 'i' : type->isFloatingPointTy() ? 'f' : 's';
        signature += kind + std::to_string(kernel.getDataLayout().getTypeAllocSize(type)) + " ";
    }
    return signature;
}

// Builds the structures of abi.h, in which every field has eight bytes.
struct Tables {
    Module& module;
    Constant* number(uint64_t value) { return ConstantInt::get(Type::getInt64Ty(module.getContext()), value); }
    Constant* stored(Constant* value) {
        return new GlobalVariable(module, value->getType(), true, GlobalValue::PrivateLinkage, value);
    }
    Constant* text(StringRef value) { return stored(ConstantDataArray::getString(module.getContext(), value)); }
    Constant* record(ArrayRef<Constant*> fields) {
        return stored(ConstantStruct::getAnon(module.getContext(), fields));
    }
};

}  // namespace

void add_entries(Lowering& lowering) {
    Module& module = lowering.module;
    Tables tables{module};
    Constant* null = Constant::getNullValue(PointerType::get(module.getContext(), 0));
    std::vector<Traits> traits;
    for (KernelInfo& kernel : lowering.kernels) traits.push_back(traits_of(lowering, *kernel.function));
    StripDebugInfo(module);
    run_passes(module, "always-inline");

    std::vector<Constant*> kernels, variables, shared, siblings;
    std::vector<Function*> others = lowering.device_functions();
    for (auto [kernel, own] : zip(lowering.kernels, traits))
        append_range(kernels, ArrayRef<Constant*>{
                                  tables.text(kernel.function->getName()), tables.text(signature_of(*kernel.function)),
                                  make_entry(lowering, *kernel.function, own), tables.number(kernel.most_threads),
                                  tables.number(own.static_lds), tables.number(own.stack_bytes),
                                  tables.number(own.meets), tables.number(own.prints)});
    for (Function* function : others) {
        IRBuilder<> builder(module.getContext());
        builder.SetInsertPointPastAllocas(function);
        Instruction* lane = lowering.call(builder, "__ws_hook_current", {});
        // The anchor is no question, so it outlives them all.
        answer_questions(lowering, *function, cast<Instruction>(builder.CreateFreeze(lane)), lane, nullptr, nullptr);
    }
    for (auto [variable, size] : lowering.variables)
        append_range(variables, ArrayRef<Constant*>{tables.text(variable->getName()), variable, tables.number(size),
                                                    tables.number(variable->isConstant())});
    for (auto& [name, size] : lowering.shared)
        append_range(shared, ArrayRef<Constant*>{tables.text(name), null, tables.number(size), tables.number(0)});
    std::vector<uint8_t> kinds;
    for (Site& site : lowering.sites) {
        kinds.push_back(site.kind);
        site.siblings.push_back(ws::finished);
        siblings.push_back(site.kind == ws::Waiting
                               ? tables.stored(ConstantDataArray::get(module.getContext(), site.siblings))
                               : null);
    }
    auto* description = cast<GlobalVariable>(tables.record(
        {tables.number(lowering.kernels.size()), tables.record(kernels), tables.number(lowering.variables.size()),
         tables.record(variables), tables.number(lowering.shared.size()), tables.record(shared),
         tables.number(kinds.size()), tables.stored(ConstantDataArray::get(module.getContext(), kinds)),
         tables.record(siblings), tables.number(lowering.options.number)}));

    for (GlobalValue& value : module.global_values())
        if (!value.isDeclaration() && !value.hasLocalLinkage()) value.setLinkage(GlobalValue::InternalLinkage);
    description->setLinkage(GlobalValue::ExternalLinkage);
    description->setName("__ws_module_" + Twine(lowering.options.number));
    // Meeting points carry their order with them, so the optimiser may now do as it likes.
    for (Function& function : module)
        if (!function.isIntrinsic()) function.setNotConvergent();
    run_passes(module, "always-inline,globaldce");
}

}  // namespace lower
