INSTANCES = {
    "mlp-mnist": ("mlp-mnist[hidden=2,samples=12,side=7,batch_size=4]", {}),
    "orthogonal-mnist": ("orthogonal-mnist[hidden=(3,2),samples=12,side=7,batch_size=4]", {}),
}
