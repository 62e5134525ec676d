"""The names, calls and options that a released manual or example has shown. Only add to them.

In a call, `name=` is an argument given by keyword, and any other word is one given by position.
"""

import inspect
import pkgutil
import re

import pytest
import typer

from keras_intraspeech.cli import app

MODELS = "Captioner Listener LanguagePrior VQVAE ImageTransformer Agent ProgramAgent EndToEndAgent"
TRAINERS = "ContrastiveSpeech GenerativeSpeech SpeechTrainer AgentTrainer A2CTrainer"

# Each key is one or more modules or classes, and its value is what all of them hold.
DOCUMENTED = {
    "": """distribute(devices) record_episodes(env, expert, episodes)
        record_episodes(env, episodes=, options=, noise=, noise_moves=)
        evaluate(agent, env, episodes) evaluate(agent, env, episodes=, options=, first_seed=)
        teach(lesson, agent) teach(lesson, agent, out, unlabeled, steps=)
        teach(lesson, preset, out, unlabeled=, words=)
        train_captioner(captions, images, out, tower=, overrides=)
        ContrastiveSpeech(captioner, estimator=, listener=, prior=, kl_weight=)
        GenerativeSpeech(captioner, painter, estimator=, scorer_weight=)
        AgentTrainer(agent, reference_weight=, extra_losses=)
        AgentTrainer(agent, captioner, caption_weight=, matching_weight=, unroll_length=)""",
    MODELS: """presets compile() fit from_preset(name, load_weights=, dtype=, revision=)
        save(path) save_to_preset(folder, dtype=, card=, description=)
        push_to_hub(repository, private=, token=, dtype=, card=, description=)""",
    TRAINERS: "compile() fit(data, epochs=, run_dir=, patience=, monitor=, max_minutes=)",
    "Captioner": """from_tokenizer(tokenizer, tower=, image_size=, sequence_length=)
        compile(optimizer, sampler=, jit_compile=) generate(images) score sample embed locate
        fit(images, captions, batch_size=, epochs=, validation_data=, callbacks=) evaluate
        export(folder)""",
    "VQVAE": "from_sizes(image_size=, codebook_size=) encode(images) decode(codes)",
    "ImageTransformer": """from_tokenizer(tokenizer, vqvae) score(images, captions) as_vqvae()
        generate(captions, seed=, temperature=, top_k=, guidance=)""",
    "Agent": """from_tokenizer(tokenizer, num_moves=, image_size=) names as_captioner()
        from_captioner(captioner, num_moves=, names=, sequence_length=)
        act(observations, state, details=) initial_state(count)""",
    "ProgramAgent": "perceive act",
    "EndToEndAgent": "act",
    "SpeechTrainer": "PAPER score_captions",
    "data": """mix(pairs, batch_size=, augment=) mix(pairs, unlabeled, size, unlabeled_batch_size=)
        jitter(images, rng, mirror=) Preprocessor START END PAD read_image(path) find_images
        images_in(folder) resolve_images(captions, folder) ImageFolder(folder) Caption
        read_captions(path, image_column=, text_column=) inspect_captions(path, images=)
        Inspection read_lesson(folder) Lesson""",
    "data.Tokenizer": "train(captions) from_words(words, stop_words=)",
    "data.ImageFolder": "find(name)",
    "data.text": "STOP_WORDS",
    "data.sheets": "contact_sheet(images, columns, scale)",
    "models": f"""{MODELS} CaptionerBackbone ListenerBackbone PriorBackbone VQVAEBackbone
        ImageTransformerBackbone AgentBackbone GroundedBackbone ProgramAgentBackbone
        EndToEndBackbone""",
    "models.optimizer": "default_optimizer(rate)",
    "models.ImageTransformerBackbone": "log_likelihood",
    "training": f"""{TRAINERS} Trainer NamingTrainer(captioner) SentenceTrainer DropoutTrainer
        PriorTrainer VQVAETrainer ImageTrainer PerceptionTrainer choose_speed() Speed""",
    "training.Trainer": "compute_objective",
    "evaluation": """caption_metrics(candidates, references, interval=) naming_scores
        metric_words(text) evaluate_captioner(captioner, images, references)
        CaptionMetrics(images, references) Evaluation Outcome Share""",
    "layers.modulation": "Conditioned",
    "objectives": "reinforce matching",
    "objectives.a2c": "a2c_losses log_barrier",
    "objectives.consistency": "consistency_loss",
    "objectives.contrastive": "image_log_probability contrastive_loss",
    "objectives.guidance": "guidance_loss",
    "objectives.likelihood": "log_likelihood",
    "objectives.naming": "naming_loss",
    "objectives.replicas": "gathered",
    "objectives.vmpo": "vmpo_loss",
    "presets": """list_presets is_preset preset_folder preset_metadata check_destination PresetModel
        Backbone model_card(name, kind, summary, sections, license=, license_name=)""",
    "experience": "stream_episodes world_seeds(split) world_seeds(split, stream)",
    "experience.babyai": "demonstrations(env, seeds, noise=) captioned_frames(env, seeds, color)",
    "experience.frames": """captioned_frames(env, seeds) unlabeled_frames(env, seeds)
        frames_showing(env, kind, seeds) stack(frames, count)""",
    "experience.program_film": "program_gif(program, run)",
    "experience.toyhouse_captions": """CaptionsConfig(name=, frames=, held_out=,
        captions_per_frame=)""",
    "experience.toyhouse_episodes": "EpisodesConfig(name=, tasks=, episodes=, noise=, held_out=)",
    "experience.toyhouse_programs": "draw_mission(program, env, seed) vocabulary(env, names)",
    "experience.toyhouse_runs": "run_in_houses(agent, missions, filmed=)",
    "experience.variety": "house_with_strangers(seed) varied_frames(seeds)",
    "recipes": "RECIPES train default_settings Result",
    "recipes.captioning": "caption_files(captioner, folder, out=, on_unreadable=)",
    "recipes.review": "worth_captioning(captioner, rows, count, on_unreadable=)",
    "recipes.scoring": "score_swapped_nouns(agent, env) score_chains(agent, env, houses, orders=)",
    "studies": """STUDIES find_study run_study(study, out) Study(name, arms, draw) Progress
        Arm(recipe, settings, needs=, seeds=)""",
    "studies.plots": "bars(axes, figures, groups, arms)",
    "programs": """parse(text, vocabulary) read_program(path, vocabulary) show ProgramError
        Vocabulary(subtasks, tests, counts, numbers) Names(kind, names) Program Call Query
        run_program(program, perceive, act) Execution Step BUDGET is_completed draw_program
        Phrases""",
    "programs.Query": "holds(count)",
    "worlds.babyai": "WORDS BabyAIEnv()",
    "worlds.gridcraft": "GridcraftEnv Worlds ACTIONS ITEMS LANDMARKS SUBTASKS",
    "worlds.toyhouse": """Task Needs(unique=, present=, absent=) TASKS GOALS load_objects
        dump_objects(specs) mesh_toy(name, vertices, faces, vertex_colors=, face_colors=, up=)
        ToyhouseEnv(rooms=, extra_objects=, held_out=, held_out_share=, tasks=, render_mode=)
        vocabulary(tasks=) KINDS FURNITURE COLORS ROOM_NAMES HELD_OUT MOVES HARMLESS_MOVES""",
    "worlds.toyhouse.ToyhouseEnv": """reset(seed=, options=) step(action) render() expert_action()
        random_action(rng) chance_floor() instruct(task, target, destination) instruct(wordings=)
        possible_tasks() wander() caption(rng, mention=) view(width, height) depth()
        top_down(size) scene() get_state() set_state(state)""",
    "worlds.toyhouse.Task": """slots rooms held_out_wordings expert(world, skills)
        check(world, event) chance_floor(world) obstacle(world) needs() thing(world)
        named_answer(text)""",
    "worlds.toyhouse.captions": "PLAIN_WORDS",
    "worlds.toyhouse.expert.Expert": """search survey has_seen approach(thing) look_at face walk_to
        enter empty_hands""",
    "worlds.toyhouse.strangers": "random_toys(rng, count)",
    "worlds.wrappers": "TokensAndDiscreteActions(env, max_tokens=)",
    "playground": "build_page start_playground",
}

COLUMNS, SPEED = "image-column text-column", "max-minutes devices precision xla no-xla"
OPTIONS = {
    "demo": "out episodes seed json",
    "play": "port",
    "presets": "json",
    "caption": f"preset out review captions {COLUMNS} sampler seed json",
    "imagine": "out preset count seed temperature top-k guidance json",
    "render": "count out objects show no-captions seed rooms json",
    "train": f"out seed set settings {SPEED} captions images unlabeled tower preset {COLUMNS} json",
    "teach": f"out preset unlabeled word seed steps {COLUMNS} json",
    "run": "world preset episodes seed gif objects rooms json",
    "evaluate": f"""task target destination present wordings objects episodes frames rooms world
        seed captions images split {COLUMNS} sampler json""",
    "score": f"references candidates split {COLUMNS} candidate-column json",
    "inspect": f"images {COLUMNS} json",
    "publish": "private dry-run json",
    "export": "out sampler json",
    "study": f"out quick arm seed merge {SPEED} json",
}


@pytest.mark.parametrize(
    ("path", "members"),
    [
        pytest.param(f"keras_intraspeech.{owner}".rstrip("."), members, id=owner or "kis")
        for owners, members in DOCUMENTED.items()
        for owner in owners.split(" ")
    ],
)
def test_documented_names_exist_and_take_their_arguments(path, members):
    owner = pkgutil.resolve_name(path)
    for name, call in re.findall(r"(\w+)(\([^)]*\))?", members):
        member = pkgutil.resolve_name(f"{path}.{name}")
        if call:
            positional, keywords = re.findall(r"\w+(?=[,)])", call), re.findall(r"(\w+)=", call)
            if inspect.isclass(owner) and inspect.isfunction(inspect.getattr_static(owner, name)):
                positional.insert(0, "self")
            try:
                inspect.signature(member).bind(*positional, **dict.fromkeys(keywords))
            except TypeError as error:
                pytest.fail(f"{path}.{name}{call}: {error}")


@pytest.mark.parametrize("command", OPTIONS)
def test_a_command_keeps_its_documented_options(command):
    parameters = typer.main.get_command(app).commands[command].params
    found = {option for p in parameters for option in (*p.opts, *p.secondary_opts)}
    assert {f"--{option}" for option in OPTIONS[command].split()} <= found
