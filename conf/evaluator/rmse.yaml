defaults: [regression, _self_]
scores: [rmse]
