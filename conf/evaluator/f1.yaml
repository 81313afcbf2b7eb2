defaults: [classification, _self_]
