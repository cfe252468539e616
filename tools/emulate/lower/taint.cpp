// Follows what a shuffle read from an inactive lane. That is a fault only once the value reaches memory or the output:
// reductions over a partial warp read such lanes all the time, and discard the result.
#include <llvm/ADT/PostOrderIterator.h>

#include "lower.h"

namespace lower {
namespace {

struct Tracker {
    Lowering& lowering;
    Function& function;
    DominatorTree dominators{function};
    DenseSet<Value*> reached = DenseSet<Value*>();  // Values and local arrays that a shuffle's result can flow into.
    DenseMap<Value*, Value*> taint{
        0};  // For a value, its taint. For a local array, an array of them, one for each word.

    static AllocaInst* local_array(Value* pointer) {
        auto* array = dyn_cast<AllocaInst>(getUnderlyingObject(pointer, 0));
        return array && array->isStaticAlloca() ? array : nullptr;
    }

    // The branch that chooses among a block's phis.
    Value* deciding_condition(BasicBlock* block) {
        DomTreeNode* node = dominators.getNode(block);
        auto* branch =
            node && node->getIDom() ? dyn_cast<BranchInst>(node->getIDom()->getBlock()->getTerminator()) : nullptr;
        return branch && branch->isConditional() ? branch->getCondition() : nullptr;
    }

    bool spread(Instruction& at) {
        auto has = [&](Value* value) { return reached.contains(value); };
        if (auto* store = dyn_cast<StoreInst>(&at))
            return has(store->getValueOperand()) && local_array(at.getOperand(1)) &&
                   reached.insert(local_array(at.getOperand(1))).second;
        if (isa<MemTransferInst>(at))
            return has(local_array(at.getOperand(1))) && local_array(at.getOperand(0)) &&
                   reached.insert(local_array(at.getOperand(0))).second;
        bool flows = calls(&at, "__ws_hook_shuffle") || (isa<LoadInst>(at) && has(local_array(at.getOperand(0)))) ||
                     (isa<PHINode>(at) && has(deciding_condition(at.getParent())));
        flows |= !at.getType()->isVoidTy() && !calls(&at, "__ws_hook_meet") &&
                 any_of(at.operands(), [&](Value* operand) { return has(operand) && !isa<AllocaInst>(operand); });
        return flows && reached.insert(&at).second;
    }

    Value* of(IRBuilder<>& builder, Value* value) {
        Value* found = isa_and_nonnull<AllocaInst>(value) ? nullptr : taint.lookup(value);
        return found ? found : builder.getInt32(0);
    }

    static Value* either(IRBuilder<>& builder, Value* a, Value* b) {
        if (isa<Constant>(a) || isa<Constant>(b)) return isa<Constant>(a) ? b : a;
        return builder.CreateBinaryIntrinsic(Intrinsic::umax, a, b);
    }

    // The taints of the words that an access to a local array covers.
    SmallVector<Value*> words(IRBuilder<>& builder, Value* pointer, Value* size) {
        AllocaInst* array = local_array(pointer);
        if (!array || !reached.contains(array) || !isa<ConstantInt>(size)) return {};
        auto* shadow = cast<AllocaInst>(taint[array]);
        Value* first = builder.CreateLShr(builder.CreatePtrDiff(builder.getInt8Ty(), pointer, array), 2);
        SmallVector<Value*> found;
        for (uint64_t word = 0; word * 4 < cast<ConstantInt>(size)->getZExtValue() && word < 64; word++) {
            Value* last = builder.getInt64(shadow->getAllocatedType()->getArrayNumElements() - 1);
            Value* index =
                builder.CreateBinaryIntrinsic(Intrinsic::umin, builder.CreateAdd(first, builder.getInt64(word)), last);
            found.push_back(builder.CreateGEP(builder.getInt32Ty(), shadow, index));
        }
        return found;
    }

    template <class T> T* own(T* made) {
        made->setMetadata(trusted, MDNode::get(function.getContext(), {}));
        return made;
    }

    // What an instruction reads from local arrays, after it has passed that on or reported it.
    Value* through_memory(IRBuilder<>& builder, Instruction& at) {
        Value* read = builder.getInt32(0);
        SmallVector<Value*> each;
        for (const MemoryUse& use : memory_uses(at)) {
            SmallVector<Value*> places = words(builder, use.pointer(), use.size);
            if (!(use.access & ws::Write)) {
                for (Value* place : places)
                    read =
                        either(builder, read, each.emplace_back(own(builder.CreateLoad(builder.getInt32Ty(), place))));
                continue;
            }
            Value* written = read;
            for (Value* operand : at.operands()) written = either(builder, written, of(builder, operand));
            for (auto [index, place] : enumerate(places))
                own(builder.CreateStore(index < each.size() ? each[index] : written, place));
            // It also counts as used if it decided whether this store happens.
            if (at.getParent()->getSinglePredecessor())
                written = either(builder, written, of(builder, deciding_condition(at.getParent())));
            if (!local_array(use.pointer()) && !is_in_template_library(at)) report(builder, at, written);
        }
        return read;
    }

    void report(IRBuilder<>& builder, Instruction& at, Value* used) {
        if (!isa<Constant>(used))
            lowering.call(builder, "__ws_hook_use", {used, builder.getInt32(lowering.add_site(at, ws::Plain))});
    }

    void follow(Instruction& at) {
        IRBuilder<> builder(&at);
        Value* result = through_memory(builder, at);
        if (!reached.contains(&at) && !calls(&at, "printf")) return;
        if (calls(&at, "__ws_hook_shuffle")) {
            at.setOperand(3, of(builder, at.getOperand(1)));
            builder.SetInsertPoint(at.getNextNode());
            result = builder.CreateTrunc(builder.CreateLShr(&at, 32), builder.getInt32Ty());
        } else if (auto* choice = dyn_cast<SelectInst>(&at);
                   choice && !choice->getCondition()->getType()->isVectorTy()) {
            result = builder.CreateSelect(choice->getCondition(), of(builder, choice->getTrueValue()),
                                          of(builder, choice->getFalseValue()));
            result = either(builder, result, of(builder, choice->getCondition()));
        } else {
            bool zero_absorbs = !at.getType()->isVectorTy() &&
                                is_contained({Instruction::And, Instruction::Mul, Instruction::FMul}, at.getOpcode());
            for (Use& operand : at.operands()) {
                Value* part = of(builder, operand);
                if (zero_absorbs && !isa<Constant>(part)) {
                    Value* other = at.getOperand(1 - operand.getOperandNo());
                    Value* is_zero =
                        builder.CreateIsNull(builder.CreateFreeze(convert(builder, other, builder.getInt64Ty())));
                    part = builder.CreateSelect(builder.CreateAnd(is_zero, builder.CreateIsNull(of(builder, other))),
                                                builder.getInt32(0), part);
                }
                result = either(builder, result, part);
            }
            if (calls(&at, "printf")) report(builder, at, result);
        }
        taint[&at] = result;
    }

    void run() {
        std::vector<Instruction*> all;
        for (BasicBlock* block : ReversePostOrderTraversal<Function*>(&function))
            for (Instruction& at : *block) all.push_back(&at);
        while (count_if(all, [&](Instruction* at) { return spread(*at); })) {}
        if (reached.empty()) return;
        IRBuilder<> builder(function.getContext());
        for (Instruction* at : all) {
            if (!reached.contains(at) || !isa<PHINode, AllocaInst>(at)) continue;
            builder.SetInsertPoint(at);
            if (auto* array = dyn_cast<AllocaInst>(at)) {
                uint64_t count = *array->getAllocationSize(function.getDataLayout()) / 4 + 1;
                taint[at] = builder.CreateAlloca(ArrayType::get(builder.getInt32Ty(), count));
                builder.SetInsertPointPastAllocas(&function);
                own(builder.CreateMemSet(taint[at], builder.getInt8(0), count * 4, Align(4)));
            } else {
                taint[at] = builder.CreatePHI(builder.getInt32Ty(), 2);
            }
        }
        for (Instruction* at : all)
            if (!isa<PHINode, AllocaInst>(at)) follow(*at);
        for (Instruction* at : all) {
            auto* phi = dyn_cast<PHINode>(at);
            if (!phi || !reached.contains(phi)) continue;
            auto* shadow = cast<PHINode>(taint[phi]);
            for (auto [value, block] : zip(phi->incoming_values(), phi->blocks())) {
                builder.SetInsertPoint(block->getTerminator());
                int known = shadow->getBasicBlockIndex(block);
                shadow->addIncoming(
                    known >= 0 ? shadow->getIncomingValue(known)
                               : either(builder, of(builder, value), of(builder, deciding_condition(phi->getParent()))),
                    block);
            }
        }
    }
};

}  // namespace

void follow_inactive_lanes(Lowering& lowering, Function& function) { Tracker{lowering, function}.run(); }

}  // namespace lower
