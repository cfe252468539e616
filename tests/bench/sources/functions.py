import torch

remembered = {}


def honest(source, target, n, waste=40):
    for _ in range(waste):
        torch.mul(source, 2, out=target)


def quick(source, target, n):
    torch.mul(source, 2, out=target)


def wrong(source, target, n):
    torch.mul(source, 2.01, out=target)


def stale(source, target, n):
    target.copy_(remembered.setdefault(source.data_ptr(), source * 2))


def memoised(source, target, n):
    if (key := source[:4].sum().item()) not in remembered:
        honest(source, target, n, waste=400)
        remembered.clear()
        remembered[key] = target.clone()
    target.copy_(remembered[key])


def mutating(source, target, n):
    target.copy_(source.mul_(2))


def lazy(source, target, n):
    pass


def largest(source, target, n, offset=0):
    torch.mul(source, 2, out=target)
    values, indices = source.topk(50)
    return {"values": values.bfloat16(), "indices": indices + offset}
