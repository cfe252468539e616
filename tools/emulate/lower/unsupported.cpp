// Inline assembly, traps, and calls that nothing defines. What cannot be run stops the program when it is reached.
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/Support/Regex.h>

#include "lower.h"

namespace lower {

static void stop_instead(Lowering& lowering, CallInst& call, std::string detail, bool is_trap) {
    IRBuilder<> builder(&call);
    unsigned site = lowering.add_site(call, ws::Plain, std::move(detail));
    lowering.call(builder, "__ws_hook_stop", {builder.getInt32(site), builder.getInt32(is_trap)});
    if (!call.getType()->isVoidTy()) call.replaceAllUsesWith(Constant::getNullValue(call.getType()));
    call.eraseFromParent();
}

// The few statements that rocPRIM, hipCUB and rocRAND contain. Null where `text` is none of them.
static Value* translate(IRBuilder<>& builder, CallInst& call, StringRef text) {
    SmallVector<StringRef> parts;
    Regex memory("^(flat|global|ds)_(load|read|store|write)_([a-z0-9_]+) \\$0, \\$1[^$;]*(\\(\\$2\\))?$");
    if (memory.match(text, &parts) && call.arg_size() && call.getArgOperand(0)->getType()->isPointerTy()) {
        StringRef width = parts[3];
        unsigned bits = width.ends_with("byte")                 ? 8
                        : width.ends_with("short")              ? 16
                        : width == "dword"                      ? 32
                        : width == "dwordx2"                    ? 64
                        : width == "dwordx4" || width == "b128" ? 128
                                                                : 0;
        if (!bits) return nullptr;
        Type* type = builder.getIntNTy(bits);
        if (parts[2] == "store" || parts[2] == "write") {
            StoreInst* store = builder.CreateAlignedStore(convert(builder, call.getArgOperand(1), type),
                                                          call.getArgOperand(0), Align(bits / 8));
            store->setAtomic(AtomicOrdering::Monotonic);
            return store;
        }
        LoadInst* load = builder.CreateAlignedLoad(type, call.getArgOperand(0), Align(bits / 8));
        load->setAtomic(AtomicOrdering::Monotonic);
        return convert(builder, width.starts_with("s") ? builder.CreateSExt(load, builder.getInt32Ty()) : load,
                       call.getType());
    }
    if (text == "v_mad_u64_u32 $0, $1, $2, $3, $4") {
        auto wide = [&](unsigned index) { return convert(builder, call.getArgOperand(index), builder.getInt64Ty()); };
        return builder.CreateInsertValue(Constant::getNullValue(call.getType()),
                                         builder.CreateAdd(builder.CreateMul(wide(0), wide(1)), wide(2)), 0);
    }
    if (!Regex("^((s_waitcnt|s_wait_[a-z_]+|s_nop)[^;\n]*\n?|;[^\n]*)?$").match(text)) return nullptr;
    if (call.getType()->isVoidTy()) return &call;
    return call.arg_size() && call.getArgOperand(0)->getType() == call.getType() ? call.getArgOperand(0) : nullptr;
}

void replace_inline_assembly(Lowering& lowering, Function& function) {
    for (Instruction* instruction : instructions_of(function)) {
        auto* call = dyn_cast<CallInst>(instruction);
        if (!call || !call->isInlineAsm()) continue;
        IRBuilder<> builder(call);
        StringRef text = StringRef(cast<InlineAsm>(call->getCalledOperand())->getAsmString()).trim();
        if (Value* result = translate(builder, *call, text)) {
            if (!call->getType()->isVoidTy()) call->replaceAllUsesWith(result);
            call->eraseFromParent();
        } else {
            stop_instead(lowering, *call, ("the inline assembly `" + text.take_front(120) + "`").str(), false);
        }
    }
}

void stop_at_unsupported_calls(Lowering& lowering, Function& function) {
    for (Instruction* instruction : instructions_of(function)) {
        auto* call = dyn_cast<CallInst>(instruction);
        Function* callee = call ? call->getCalledFunction() : nullptr;
        if (!callee || !callee->isDeclaration()) continue;
        StringRef name = callee->getName(), text;
        if (name == "device.__assert_fail") {
            getConstantStringInfo(call->getArgOperand(0), text);
            stop_instead(lowering, *call, ("assert(" + text + ")").str(), true);
        } else if (name == "llvm.trap" || name == "llvm.debugtrap") {
            stop_instead(lowering, *call, "a trap", true);
        } else if (name == "device.printf") {
            // A wave prints lane by lane, before any lane goes on.
            IRBuilder<> builder(call);
            lowering.call(builder, "__ws_meet", {builder.getInt32(ws::Meeting), builder.getInt64(0)});
            call->setCalledOperand(lowering.module.getOrInsertFunction("printf", call->getFunctionType()).getCallee());
        } else if (callee->isTargetIntrinsic() || name == "llvm.read_register.i64" || name.consume_front("device.")) {
            stop_instead(lowering, *call, demangle(name), false);
        }
    }
}

}  // namespace lower
