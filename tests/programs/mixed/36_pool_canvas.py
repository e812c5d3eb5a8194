import numpy as np


def cost_and_grad(params, target):
    img, gain = params
    H, W = img.shape
    grad = np.zeros_like(img)
    loss, dgain = 0.0, 0.0
    for i in range(0, H, 2):
        for j in range(0, W, 2):
            patch = img[i:i + 2, j:j + 2]
            r, c = np.unravel_index(np.argmax(patch), patch.shape)
            err = gain * patch[r, c] - target[i // 2, j // 2]
            loss += err ** 2
            grad[i + r, j + c] = 2 * err * gain
            dgain += 2 * err * patch[r, c]
    return loss, (grad, dgain)


def example():
    rs = np.random.RandomState(5)
    return (rs.randint(0, 4, (6, 6)) / 4.0, 1.3), -rs.rand(3, 3)
