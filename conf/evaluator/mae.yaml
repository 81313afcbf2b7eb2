defaults: [regression, _self_]
scores: [mae]
