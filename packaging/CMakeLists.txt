berth_embed(berth_completion completion/berth.bash completion/berth.zsh completion/berth.fish)
