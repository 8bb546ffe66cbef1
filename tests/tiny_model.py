"""A random model of the SmolLM2 family, small enough to train and serve in a test. Its answers mean nothing.

As a program, this writes one to the folder given.
"""

import sys

TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SPECIAL = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
ALPHABET = [*map(chr, range(33, 127)), "Ġ", "Ċ"]  # ASCII, since random bytes are no text


def write_model(folder):
    import tokenizers
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    from mootlab.prompts import built_in

    steps = tokenizers.pre_tokenizers
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE())
    bpe.pre_tokenizer = steps.Sequence([steps.Digits(individual_digits=True), steps.ByteLevel(add_prefix_space=False)])
    bpe.decoder = tokenizers.decoders.ByteLevel()
    learner = tokenizers.trainers.BpeTrainer(
        vocab_size=512, special_tokens=SPECIAL, initial_alphabet=ALPHABET, show_progress=False
    )
    bpe.train_from_iterator([built_in()[name] for name in ("solve", "revise", "judge", "again")], learner)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=bpe, eos_token=SPECIAL[2], chat_template=TEMPLATE)
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 4, "num_key_value_heads": 2}
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=2, eos_token_id=2, initializer_range=0.1, **sizes)
    model = LlamaForCausalLM(config)
    model.lm_head.weight.data *= 2  # sharper, so that adapters differ by more than quantisation does
    model.save_pretrained(folder)
    return str(folder)


if __name__ == "__main__":
    write_model(sys.argv[1])
