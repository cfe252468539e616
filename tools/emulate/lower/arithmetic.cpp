// Where the host's instructions would give another result than the GPU's, or would trap.
#include "lower.h"

namespace lower {

static BinaryOperator* fusable_product(Value* value) {
    auto* product = dyn_cast<BinaryOperator>(value);
    return product && product->getOpcode() == Instruction::FMul && product->hasAllowContract() ? product : nullptr;
}

// As AMDGPU's back end does: also a product with other uses, and of two products the one with fewer.
static Value* fused(IRBuilder<>& builder, BinaryOperator& sum) {
    BinaryOperator *left = fusable_product(sum.getOperand(0)), *right = fusable_product(sum.getOperand(1));
    if (!sum.hasAllowContract() || !(left || right) || sum.getType()->getScalarType()->isBFloatTy()) return nullptr;
    bool take_left = left && (!right || left->getNumUses() <= right->getNumUses());
    BinaryOperator* product = take_left ? left : right;
    Value *a = product->getOperand(0), *b = product->getOperand(1), *c = sum.getOperand(take_left);
    if (sum.getOpcode() == Instruction::FSub) take_left ? c = builder.CreateFNeg(c) : a = builder.CreateFNeg(a);
    return builder.CreateFMA(a, b, c);
}

static Value* replacement(IRBuilder<>& builder, Instruction& at) {
    Type* type = at.getType();
    switch (at.getOpcode()) {
        case Instruction::FAdd:
        case Instruction::FSub: return fused(builder, cast<BinaryOperator>(at));
        case Instruction::FPToSI:
        case Instruction::FPToUI: {
            Type* wide = type->getScalarSizeInBits() < 32 ? type->getWithNewBitWidth(32) : type;
            auto saturating = isa<FPToSIInst>(at) ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat;
            return builder.CreateTrunc(builder.CreateIntrinsic(wide, saturating, {at.getOperand(0)}), type);
        }
        case Instruction::Shl:
        case Instruction::LShr:
        case Instruction::AShr:
            if (isPowerOf2_32(type->getScalarSizeInBits()))
                at.setOperand(1, builder.CreateAnd(at.getOperand(1), type->getScalarSizeInBits() - 1));
            at.dropPoisonGeneratingFlags();
            return nullptr;
        case Instruction::UDiv:
        case Instruction::URem:
        case Instruction::SDiv:
        case Instruction::SRem: {
            // A GPU gives some value where the host would trap.
            Value* traps = builder.CreateIsNull(at.getOperand(1));
            if (at.getOpcode() == Instruction::SDiv || at.getOpcode() == Instruction::SRem) {
                Value* lowest = builder.CreateICmpEQ(
                    at.getOperand(0), ConstantInt::get(type, APInt::getSignedMinValue(type->getScalarSizeInBits())));
                traps = builder.CreateOr(
                    traps,
                    builder.CreateAnd(lowest, builder.CreateICmpEQ(at.getOperand(1), Constant::getAllOnesValue(type))));
            }
            at.setOperand(1, builder.CreateSelect(traps, ConstantInt::get(type, 1), at.getOperand(1)));
            return nullptr;
        }
        default: return nullptr;
    }
}

void match_gpu_arithmetic(Lowering&, Function& function) {
    for (Instruction* at : instructions_of(function)) {
        IRBuilder<> builder(at);
        if (Value* value = at->getMetadata(trusted) ? nullptr : replacement(builder, *at)) {
            at->replaceAllUsesWith(value);
            at->eraseFromParent();
        }
    }
    for (Instruction* at : instructions_of(function)) {
        if (at->getOpcode() == Instruction::FMul && at->use_empty()) {
            at->eraseFromParent();
            continue;
        }
        if (isa<FPMathOperator>(at)) at->setHasAllowContract(false);
        // AMD GPUs take a misaligned vector, and the host's aligned moves do not.
        if (auto* load = dyn_cast<LoadInst>(at); load && !load->isAtomic())
            load->setAlignment(std::min(load->getAlign(), Align(4)));
        if (auto* store = dyn_cast<StoreInst>(at); store && !store->isAtomic())
            store->setAlignment(std::min(store->getAlign(), Align(4)));
        if (auto* bulk = dyn_cast<MemIntrinsic>(at)) bulk->setDestAlignment(Align(1));
        if (auto* copy = dyn_cast<MemTransferInst>(at)) copy->setSourceAlignment(Align(1));
        if (at->isAtomic()) setAtomicSyncScopeID(at, SyncScope::System);
    }
}

}  // namespace lower
