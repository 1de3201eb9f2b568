from stepbench.tracking import Case

CASES = [
    Case("smf-mnist", "adaptive-bcd", target=1400, budget=80, timed=True),
    Case("smf-mnist[model=h,xi=0.001]", "adaptive-bcd", target=135, budget=80),
    Case("smf-simulated-text", "adaptive-bcd", target=8990, budget=80),
    Case("smf-cancer", "adaptive-bcd", target=118, budget=80),
    Case("smf-cancer", "auto", target=106, budget=70),
    Case("smf-synthetic", "block-pgd", target=6690, budget=200),
    Case("smf-mnist[scale=spectral,ridge=0.01,intercept=false]", "lpgd", target=226.7, budget=40),
    Case("smf-synthetic", "lpgd[constants=theory]", target=5000, budget=150),
    Case("smf-synthetic", "lpgd", target=5000, budget=150),
    Case("smf-synthetic", "lpgd-bb", target=4732.5, budget=20),
    Case("smf-synthetic", "lpgd-warm", target=5000, budget=150),
    Case("smf-cancer", "lpgd-warm", target=125, budget=150),
    Case("smf-cancer", "ipalm", target=108, budget=70),
    Case("smf-mnist", "neural", target=1360, budget=40),
]
