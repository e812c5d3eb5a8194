from numpy import *


def cost_and_grad(params, X, Y, bn_param):
    N = X.shape[0]
    a = dot(X, params['W']) + params['b']
    mu, v = mean(a, 0), var(a, 0)
    bn_param['running_mean'] *= 0.9
    bn_param['running_mean'] += 0.1 * mu
    bn_param['steps'] += 1
    istd = reciprocal(sqrt(v + bn_param['eps']))
    xhat = (a - mu) * istd
    out = tanh(params['gamma'] * xhat + params['beta'])
    loss = square(out - Y).sum() / N

    # backward, simplified form from the notebook
    do = 2 * (out - Y) * (1 - out * out) / N
    dxh = do * params['gamma']
    da = istd / N * (N * dxh - dxh.sum(0) - xhat * (dxh * xhat).sum(0))
    return loss, dict(W=dot(X.T, da), b=da.sum(0), gamma=(do * xhat).sum(0), beta=do.sum(0))


def example():
    r = random.RandomState(231)
    params = dict(W=r.randn(5, 3), b=r.randn(3), gamma=ones(3), beta=zeros(3))
    return params, 3 * r.randn(9, 5) + 10, r.uniform(-1, 1, (9, 3)), dict(running_mean=zeros(3), steps=0, eps=1e-5)
