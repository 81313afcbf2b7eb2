# With the channel `angle`: fBm that is reflected at 0° and 90°.
defaults: [fbm_regimes, _self_]
angle_alpha: {sub: 0.5, normal: 1.0, super: 0.05}
